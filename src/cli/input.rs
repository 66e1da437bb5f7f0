//! From the shared flags to what `workflow` takes.

use super::context::Context;
use super::options::{Connection, Input, OwnershipFlags};
use crate::diagnostic::Result;
use crate::plan::{self, Purpose};
use crate::workflow::{self, InputRequest};

pub fn request(input: &Input) -> InputRequest {
    let Input { stack, files, name, namespace, only, allow } = input.clone();
    InputRequest { stack: stack.into_iter().next(), files, name, namespace, only, allow, keep_revisions: None }
}

/// Reads the stack file and its lock, and fetches nothing.
pub fn open(input: &Input) -> Result<workflow::Input> {
    workflow::Input::open(request(input))
}

pub fn connection(flags: &Connection, Context { global, .. }: &Context) -> workflow::Connection {
    workflow::Connection {
        kubeconfig: global.kubeconfig.clone(),
        context: global.context.clone(),
        state_namespace: flags.state_namespace.clone(),
        concurrency: flags.concurrency.into(),
        user: flags.user.clone(),
        groups: flags.groups.clone(),
        request_timeout: flags.request_timeout.filter(|limit| !limit.is_zero()),
        timeout: global.timeout,
    }
}

pub fn plan_options(input: &Input, flags: &OwnershipFlags, purpose: Purpose) -> plan::Options {
    plan::Options {
        purpose,
        is_named: true,
        only: input.only.clone(),
        adopt: flags.adopt,
        delete_data: flags.delete_data,
    }
}
