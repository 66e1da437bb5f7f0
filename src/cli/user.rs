//! The prompt before a loss, and the signals that stop a run.

use std::io::IsTerminal;

use futures::FutureExt;
use tokio::signal::unix::{SignalKind, signal};

use crate::diagnostic::{Check, Finding, Result, count};
use crate::plan::{Action, Item};
use crate::report::{self, closing};
use crate::workflow::{Signals, User};

pub struct Terminal {
    /// `--yes`
    pub has_agreed: bool,
    /// `-q`
    pub is_quiet: bool,
}

impl User for Terminal {
    fn signals(&self) -> Result<Signals> {
        let listen = |kind: SignalKind| {
            signal(kind).map_err(|error| Finding::error(format!("cannot listen for signals: {error}")).failed())
        };
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let received = async move {
            tokio::select! { _ = interrupt.recv() => 2, _ = terminate.recv() => 15 }
        };
        Ok(received.boxed_local().shared())
    }

    /// Shows what would be lost, and asks. With no terminal, only `--yes` lets the run go on.
    async fn confirm(&self, losses: &[Item<'_>]) -> Result<()> {
        let lines = closing::losses(losses);
        let share = if losses.iter().any(|item| item.is_lossy) { "all or part of " } else { "" };
        let objects = count(losses.len(), "object");
        let message = match losses.iter().all(|item| item.action == Action::Orphan) {
            true => format!("this run would forget {objects}, and leave them running"),
            false => format!("this run would delete or replace {share}{objects}"),
        };
        let refusal = Finding::blocked(Check::NeedsConfirmation, message);
        let can_ask = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        if !self.has_agreed && !can_ask {
            return Err(Finding { notes: lines, ..refusal }
                .hint("there is no terminal to ask on: use --yes to agree")
                .blocks());
        }
        lines
            .iter()
            .filter(|_| !(self.has_agreed && self.is_quiet))
            .for_each(|line| report::say(&report::printable(&format!("  {line}"))));
        if self.has_agreed {
            return Ok(());
        }
        report::say("Go on? [y/N]");
        let read = || {
            let mut line = String::new();
            std::io::stdin().read_line(&mut line).map(|_| line).unwrap_or_default()
        };
        match tokio::task::spawn_blocking(read).await.unwrap_or_default().trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(refusal.note("you did not agree").blocks()),
        }
    }
}
