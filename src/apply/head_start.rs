//! A post-hook needs its bundle's objects only to exist. Most have more luck once those are ready, so it waits for that
//! for as long as the run makes progress.

use std::time::Duration;

use super::run::Run;
use crate::manifest::Index;
use crate::manifest::hook::Phase;

/// If nothing has moved for this long, the pods may be waiting for the hook.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn wait(run: &Run<'_>, index: Index) {
    let (stack, steps) = (&run.plan.stack, &run.plan.steps);
    if stack.phase(index) != Some(Phase::Post) {
        return;
    }
    let before = || run.plan.graph.prerequisites(index).map(|edge| edge.from);
    // An earlier hook of the phase has done the waiting.
    if before().any(|other| stack.phase(other) == Some(Phase::Post) && steps[other].writes()) {
        return;
    }
    // A webhook's CA may come from the hook.
    for other in before().filter(|other| !run.object(*other).id.is_webhook_configuration()) {
        while run.outcome(other).is_none() {
            if run.activity.borrow().moved_at().elapsed() > PATIENCE {
                return run.say(
                    index,
                    format!("it starts although {} is not ready, which may need it", run.object(other).id),
                );
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}
