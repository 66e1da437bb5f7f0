//! Events as progress: a bar for each bundle on a terminal, plain lines anywhere else.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{finding, printable, say, sink};
use crate::event::{Event, Events, StepState};

const TICK: Duration = Duration::from_millis(120);

#[derive(Clone)]
pub struct Progress(Arc<Mutex<Screen>>);

struct Screen {
    verbosity: u8,
    /// Absent when stderr is no terminal.
    bars: Option<MultiProgress>,
    tasks: BTreeMap<String, ProgressBar>,
    bundles: Vec<BundleLine>,
}

struct BundleLine {
    name: String,
    bar: ProgressBar,
    /// Each object that waits, with what it waits for, latest news first.
    waiting: Vec<(String, String)>,
    failed: usize,
}

impl Progress {
    pub fn new(verbosity: u8) -> Self {
        let bars = Some(MultiProgress::new()).filter(|bars| !bars.is_hidden());
        Self(Arc::new(Mutex::new(Screen { verbosity, bars, tasks: BTreeMap::new(), bundles: Vec::new() })))
    }

    pub fn events(&self) -> Events {
        let progress = self.clone();
        Events::new(move |event| sink::admit(event).into_iter().for_each(|event| progress.screen().show(event)))
    }

    /// Takes every bar off the screen.
    pub fn clear(&self) {
        let mut screen = self.screen();
        std::mem::take(&mut screen.tasks).values().for_each(ProgressBar::finish_and_clear);
        screen.show(Event::Ended);
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Screen {
    fn show(&mut self, event: Event) {
        match event {
            Event::Notice(text) => self.line(&printable(&text)),
            Event::Detail(text) if self.verbosity > 0 => self.line(&printable(&text)),
            Event::Trace(text) if self.verbosity > 1 => self.line(&format!("trace: {}", printable(&text))),
            Event::Detail(_) | Event::Trace(_) | Event::Secrets(_) | Event::Names(_) | Event::Waivers(_) => {}
            Event::Warning(warning) => self.line(&finding::text(&warning)),
            Event::TaskStarted { key, text } => self.start_task(key, printable(&text)),
            Event::Transferred { key, done, total } => self.transfer(&key, done, total),
            Event::TaskEnded { key } => self.tasks.remove(&key).iter().for_each(ProgressBar::finish_and_clear),
            Event::Started { bundles } => self.start_bundles(bundles),
            Event::Step { bundle, object, state } => self.step(bundle, object, state),
            Event::Ended => self.bundles.drain(..).for_each(|line| line.bar.finish_and_clear()),
        }
    }

    fn line(&self, text: &str) {
        match &self.bars {
            Some(bars) => bars.suspend(|| say(text)),
            None => say(text),
        }
    }

    fn add(&self, length: usize, template: &str) -> ProgressBar {
        let Some(bars) = &self.bars else { return ProgressBar::hidden() };
        bars.add(ProgressBar::new(length as u64).with_style(style(template)))
    }

    fn transfer(&self, key: &str, done: u64, total: u64) {
        let Some(bar) = self.tasks.get(key) else { return };
        if bar.length() != Some(total) {
            bar.set_style(style("[{bar:16.cyan}] {bytes:>10}/{total_bytes:10} {wide_msg}"));
            bar.set_length(total);
        }
        bar.set_position(done);
    }

    fn start_task(&mut self, key: String, text: String) {
        if self.bars.is_none() {
            return say(&text);
        }
        let bar = self.tasks.remove(&key).unwrap_or_else(|| self.add(0, "{spinner:.cyan} {wide_msg}"));
        bar.set_message(text);
        bar.enable_steady_tick(TICK);
        self.tasks.insert(key, bar);
    }

    fn start_bundles(&mut self, bundles: Vec<(String, usize)>) {
        let width = bundles.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(28);
        let template = format!("{{prefix:{width}!.bold}} [{{bar:16.cyan}}] {{pos:>3}}/{{len:3}} {{wide_msg}}");
        for (name, steps) in bundles {
            let name = printable(&name);
            let bar = if steps == 0 { ProgressBar::hidden() } else { self.add(steps, &template) };
            bar.set_prefix(name.clone());
            bar.set_message("waiting for its prerequisites");
            self.bundles.push(BundleLine { name, bar, waiting: Vec::new(), failed: 0 });
        }
    }

    fn step(&mut self, bundle: usize, object: String, state: StepState) {
        let plain = self.verbosity > 0 || self.bars.is_none();
        let Some(line) = self.bundles.get_mut(bundle) else { return };
        let text = match &state {
            StepState::Waiting(reason) => plain.then(|| format!("waiting for {object}: {reason}")),
            StepState::Done(what) => plain.then(|| format!("{object} {what}")),
            StepState::Unchanged => (self.verbosity > 0).then(|| format!("{object} unchanged")),
            StepState::Failed(reason) => Some(format!("{object} failed: {reason}")),
        };
        line.advance(object, state);
        if let Some(text) = text.map(|text| format!("{}: {}", line.name, printable(&text))) {
            self.line(&text);
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}

impl BundleLine {
    fn advance(&mut self, object: String, state: StepState) {
        self.waiting.retain(|(other, _)| *other != object);
        match state {
            StepState::Waiting(reason) => self.waiting.insert(0, (object, reason)),
            ended => {
                self.failed += usize::from(matches!(ended, StepState::Failed(_)));
                // An object whose status comes late ends a second time.
                self.bar.set_position(self.bar.position().saturating_add(1).min(self.bar.length().unwrap_or(0)));
            }
        }
        let message = match self.waiting.as_slice() {
            [(object, reason)] => format!("{object}: {reason}"),
            [(object, reason), others @ ..] => format!("{object}: {reason} (and {} more)", others.len()),
            [] if self.failed > 0 => format!("{} failed", self.failed),
            [] if Some(self.bar.position()) == self.bar.length() => "done".into(),
            [] => "waiting for its prerequisites".into(),
        };
        self.bar.set_message(printable(&message).replace('\n', " "));
    }
}
