//! `lockstep install --watch`: rounds of an install, each when there is a reason for one.

use std::time::{Duration, Instant};

use super::context::Context;
use super::installer::{Installed, Installer};
use super::user::{self, Signals, User};
use crate::apply::Stop;
use crate::diagnostic::{Check, Exit, Failure, Finding, Result};
use crate::observe::watch::{self, Backoff};
use crate::stack::{Need, Rendered};

/// Whether the cluster's serving more APIs could cure all that blocks. The input is read only once.
fn lacks_only_apis(failure: &Failure, rendered: &Rendered) -> bool {
    let needs = rendered.bundles.iter().flat_map(|(bundle, _)| &bundle.requires).map(|requirement| &requirement.need);
    let is_about_api = |finding: &Finding| match finding.check {
        Some(Check::Requires) => {
            needs.clone().any(|need| matches!(need, Need::Api(api) if finding.message.contains(&api.to_string())))
        }
        check => check == Some(Check::MissingApi),
    };
    failure.exit == Exit::Blocked
        && failure.findings.iter().all(|finding| finding.is_warning() || is_about_api(finding))
}

fn is_final(failure: &Failure) -> bool {
    matches!(failure.exit, Exit::Passed(_))
        || failure.findings.iter().any(|finding| finding.check == Some(Check::Superseded))
}

/// Ends on a signal, if another run changes the stack, or if the first run is blocked by what waiting cannot cure.
pub async fn run(
    installer: &mut Installer<'_, impl User>,
    signals: &Signals,
    show: &impl Fn(&mut Installed) -> Result<()>,
    context: &Context,
) -> Result<Exit> {
    let mut backoff = Backoff::default();
    let (mut has_run, mut failures): (bool, u32) = (false, 0);
    let mut shown = Vec::new();
    loop {
        let began = Instant::now();
        let mut outcome = installer.install(&user::stop_signal(signals, began, context.timeout), began).await;
        let lacks_api =
            outcome.as_ref().is_err_and(|failure| lacks_only_apis(failure, installer.target.staged.outline()));
        let exit = match &mut outcome {
            Ok(installed) => show(installed).map(|()| installed.summary.exit())?,
            Err(failure) if is_final(failure) || !(has_run || lacks_api) => {
                return Err(failure.clone());
            }
            Err(failure) => failure.exit,
        };
        if matches!(exit, Exit::Passed(_)) {
            return Ok(exit);
        }
        let findings = outcome.as_ref().err().map(|failure| failure.findings.clone()).unwrap_or_default();
        let is_news = findings != shown;
        findings.iter().filter(|_| is_news).for_each(|finding| context.events.warn(finding.clone()));
        (shown, has_run, failures) =
            (findings, has_run || outcome.is_ok(), if exit == Exit::Done { 0 } else { failures + 1 });
        let wait = async {
            match &outcome {
                Ok(installed) if exit == Exit::Done => {
                    context.events.notice("Watching for drift.");
                    let completed =
                        watch::await_drift(&installer.session.cluster, &installed.plan, &mut backoff, &context.events)
                            .await;
                    if !completed.is_empty()
                        && let Err(failure) = installer.session.record_finished(&completed).await
                    {
                        failure.findings.into_iter().for_each(|finding| context.events.warn(finding));
                    }
                }
                _ if lacks_api => {
                    if is_news {
                        context.events.notice("Blocked until the cluster serves what is missing. Waiting for it.");
                    }
                    watch::await_new_api(&installer.session.cluster).await;
                }
                _ => {
                    let pause = Duration::from_secs((1 << failures.min(9)).min(300));
                    context.events.notice(format!("Trying again in {}.", humantime::format_duration(pause)));
                    tokio::time::sleep(pause).await;
                }
            }
            // The next run reports a cluster that does not answer.
            let _ = installer.session.refresh().await;
        };
        tokio::select! {
            () = wait => {}
            signal = signals.clone() => return Ok(Stop::Signal(signal).exit()),
        }
    }
}
