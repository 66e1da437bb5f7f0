//! Events as progress: a bar for each bundle on a terminal, and a few plain lines anywhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::tally::{self, Tally};
use super::{finding, printable, say, sink};
use crate::diagnostic::Finding;
use crate::event::{Event, Events, StepState};

const TICK: Duration = Duration::from_millis(120);
/// With no terminal, a task gets a line once it has lasted this long.
const SLOW_TASK: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
    Trace,
}

#[derive(Clone)]
pub struct Progress(Arc<Mutex<Screen>>);

struct Screen {
    verbosity: Verbosity,
    /// Absent when stderr is no terminal.
    bars: Option<MultiProgress>,
    tasks: BTreeMap<String, Task>,
    bundles: Vec<(Tally, ProgressBar)>,
    warnings: BTreeSet<Finding>,
    /// The [shapes](tally::shape) of the waits that have had a line.
    shapes: BTreeSet<String>,
}

struct Task {
    bar: ProgressBar,
    /// Its text and its start, until it has had a line.
    untold: Option<(String, Instant)>,
}

impl Progress {
    pub fn new(verbosity: Verbosity) -> Self {
        let bars = Some(MultiProgress::new()).filter(|bars| !bars.is_hidden() && verbosity > Verbosity::Quiet);
        let (has_bars, (tasks, bundles, warnings, shapes)) = (bars.is_some(), Default::default());
        let progress = Self(Arc::new(Mutex::new(Screen { verbosity, bars, tasks, bundles, warnings, shapes })));
        sink::set_quiet(verbosity == Verbosity::Quiet);
        if !has_bars && verbosity == Verbosity::Normal {
            let clock = progress.clone();
            // Without this thread, only the lines about what is slow are missing.
            let _ = std::thread::Builder::new().spawn(move || {
                loop {
                    std::thread::sleep(Duration::from_secs(1));
                    clock.screen().tell_what_is_slow();
                }
            });
        }
        progress
    }

    pub fn events(&self) -> Events {
        let progress = self.clone();
        Events::new(move |event| sink::admit(event).into_iter().for_each(|event| progress.screen().show(event)))
    }

    /// Takes every bar off the screen.
    pub fn clear(&self) {
        let mut screen = self.screen();
        std::mem::take(&mut screen.tasks).values().for_each(|task| task.bar.finish_and_clear());
        screen.show(Event::Ended);
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Screen {
    fn show(&mut self, event: Event) {
        match event {
            Event::Notice(text) => self.line(Verbosity::Normal, &printable(&text)),
            Event::Detail(text) => self.line(Verbosity::Verbose, &printable(&text)),
            Event::Trace(text) if self.verbosity == Verbosity::Trace => {
                self.line(Verbosity::Trace, &format!("trace: {}", printable(&text)))
            }
            Event::Warning(warning) if !self.warnings.contains(&warning) => {
                let least = if warning.is_warning() { Verbosity::Normal } else { Verbosity::Quiet };
                self.line(least, &finding::text(&warning));
                self.warnings.extend(warning.is_warning().then_some(warning));
            }
            Event::Warning(_) | Event::Trace(_) | Event::Secrets(_) | Event::Names(_) | Event::Waivers(_) => {}
            Event::TaskStarted { key, text, is_wait } => self.start_task(key, printable(&text), is_wait),
            Event::Transferred { key, done, total } => self.transfer(&key, done, total),
            Event::TaskEnded { key } => self.tasks.remove(&key).iter().for_each(|task| task.bar.finish_and_clear()),
            Event::Started { bundles } => self.start_bundles(bundles),
            Event::Step { bundle, object, state } => self.step(bundle, object, state),
            Event::Ended => {
                self.shapes.clear();
                for (tally, bar) in std::mem::take(&mut self.bundles) {
                    bar.finish_and_clear();
                    self.conclude(tally.summary(Instant::now()).filter(|_| !tally.is_complete()));
                }
            }
        }
    }

    fn line(&self, least: Verbosity, text: &str) {
        match &self.bars {
            _ if self.verbosity < least => {}
            Some(bars) => bars.suspend(|| say(text)),
            None => say(text),
        }
    }

    fn conclude(&self, summary: Option<String>) {
        summary.iter().for_each(|summary| self.line(Verbosity::Normal, &printable(summary)));
    }

    fn tell_what_is_slow(&mut self) {
        let now = Instant::now();
        let slow = |task: &mut Task| task.untold.take_if(|(_, since)| now - *since >= SLOW_TASK).map(|(text, _)| text);
        let mut lines = Vec::from_iter(self.tasks.values_mut().filter_map(slow));
        lines.extend(self.bundles.iter_mut().flat_map(|(tally, _)| tally.long_waits(now)));
        lines.iter().for_each(|text| self.line(Verbosity::Normal, &printable(text)));
    }

    fn add(&self, length: usize, template: &str) -> ProgressBar {
        let Some(bars) = &self.bars else { return ProgressBar::hidden() };
        bars.add(ProgressBar::new(length as u64).with_style(style(template)))
    }

    fn transfer(&self, key: &str, done: u64, total: u64) {
        let Some(Task { bar, .. }) = self.tasks.get(key) else { return };
        if bar.length() != Some(total) {
            bar.set_style(style("[{bar:16.cyan}] {bytes:>10}/{total_bytes:10} {wide_msg}"));
            bar.set_length(total);
        }
        bar.set_position(done);
    }

    fn start_task(&mut self, key: String, text: String, is_wait: bool) {
        if self.bars.is_none() && (is_wait || self.verbosity > Verbosity::Normal) {
            return self.line(Verbosity::Normal, &text);
        }
        let bar = self.tasks.remove(&key).map_or_else(|| self.add(0, "{spinner:.cyan} {wide_msg}"), |task| task.bar);
        bar.set_message(text.clone());
        if self.bars.is_some() {
            bar.enable_steady_tick(TICK);
        }
        self.tasks.insert(key, Task { bar, untold: Some((text, Instant::now())) });
    }

    fn start_bundles(&mut self, bundles: Vec<(String, usize)>) {
        let width = bundles.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(28);
        let template = format!("{{prefix:{width}!.bold}} [{{bar:16.cyan}}] {{pos:>3}}/{{len:3}} {{wide_msg}}");
        for (name, steps) in bundles {
            let bar = if steps == 0 { ProgressBar::hidden() } else { self.add(steps, &template) };
            let tally = Tally::new(printable(&name), steps, Instant::now());
            bar.set_prefix(tally.name.clone());
            bar.set_message(tally.status());
            self.bundles.push((tally, bar));
        }
    }

    fn step(&mut self, bundle: usize, object: String, state: StepState) {
        let Some((tally, bar)) = self.bundles.get_mut(bundle) else { return };
        let (least, text) = match &state {
            StepState::Waiting(reason) => {
                let is_news = self.bars.is_none() && self.shapes.insert(tally::shape(&object, reason));
                (
                    if is_news { Verbosity::Normal } else { Verbosity::Verbose },
                    format!("waiting for {object}: {reason}"),
                )
            }
            StepState::Done(what) => (Verbosity::Verbose, format!("{object} {what}")),
            StepState::Unchanged => (Verbosity::Verbose, format!("{object} unchanged")),
            StepState::Failed(reason) => (Verbosity::Quiet, format!("{object} failed: {reason}")),
        };
        let (text, was_complete) = (format!("{}: {}", tally.name, printable(&text)), tally.is_complete());
        tally.record(object, state, Instant::now());
        bar.set_position(tally.ended() as u64);
        bar.set_message(printable(&tally.status()).replace('\n', " "));
        let ends = tally.is_complete() && !was_complete;
        let summary = ends.then(|| tally.summary(Instant::now())).flatten();
        if ends {
            bar.finish_and_clear();
        }
        self.line(least, &text);
        self.conclude(summary);
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ")
}
