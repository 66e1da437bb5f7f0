//! The order in which bundles are rendered. A chart sees the APIs of the other bundles, so it may have to wait for
//! them, or be rendered again.

use futures::future::join_all;

use super::apis::{self, ApiSet};
use super::input::{RenderInput, RenderOutput};
use super::renderers::RenderContext;
use crate::diagnostic::{Failure, Finding, Result};

/// Charts that depend on each other's CRDs settle in fewer rounds than this, or never.
pub const MOST_ROUNDS: usize = 6;

/// A bundle that has not been rendered against the APIs that it now sees.
pub struct Due {
    pub position: usize,
    pub is_chart: bool,
    /// No pin says which APIs it defines.
    pub has_unknown_apis: bool,
}

/// The positions to render now. A chart waits for APIs that are unknown, or it would be rendered twice.
pub fn next(due: &[Due]) -> Vec<usize> {
    let all_charts_wait = due.iter().any(|bundle| bundle.has_unknown_apis && !bundle.is_chart);
    let known_charts_wait = due.iter().any(|bundle| bundle.has_unknown_apis);
    let waits = |bundle: &Due| bundle.is_chart && (all_charts_wait || (known_charts_wait && !bundle.has_unknown_apis));
    due.iter().filter(|bundle| !waits(bundle)).map(|bundle| bundle.position).collect()
}

/// Each input's output, with the APIs that it sees. The lock says what pinned bundles define, so only local ones may
/// need a second round.
pub async fn render_all(
    inputs: &[RenderInput],
    context: &RenderContext,
    declared: &ApiSet,
) -> Result<Vec<Result<(RenderOutput, ApiSet)>>> {
    let mut defined = Vec::from_iter(inputs.iter().map(RenderInput::likely_apis));
    let mut made = Vec::from_iter(inputs.iter().map(|_| None::<(Result<RenderOutput>, ApiSet)>));
    for _ in 0..MOST_ROUNDS + 2 {
        let sees = |position| apis::seen_by(position, declared, &defined);
        let due = inputs.iter().enumerate().filter_map(|(position, input)| {
            let is_chart = input.recipe.chart().is_some();
            let is_due = made[position].as_ref().is_none_or(|(output, saw)| {
                match output.as_ref().ok().and_then(|output| output.chart.as_ref()) {
                    Some(chart) => chart.relevant(saw, false) != chart.relevant(&sees(position), false),
                    None => is_chart && *saw != sees(position),
                }
            });
            is_due.then(|| Due { position, is_chart, has_unknown_apis: input.is_local() })
        });
        let now = next(&Vec::from_iter(due));
        if now.is_empty() {
            let outputs = made.into_iter().flatten().enumerate();
            return Ok(outputs.map(|(position, (output, _))| Ok((output?, sees(position)))).collect());
        }
        let render = async |position: usize| {
            let sees = sees(position);
            (position, inputs[position].render(context, &sees).await, sees)
        };
        for (position, output, saw) in join_all(now.into_iter().map(render)).await {
            if let Some(output) = output.as_ref().ok().filter(|_| inputs[position].is_local()) {
                defined[position] = apis::defined_by(&output.objects);
            }
            made[position] = Some((output, saw));
        }
    }
    Err(unsettled())
}

pub fn unsettled() -> Failure {
    Finding::error("the charts of this stack make CRDs only when each other's are missing, and never settle")
        .hint("set the values that say which chart installs those CRDs")
        .bad_input()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chart_waits_only_for_apis_that_no_pin_names() {
        let [files, chart, new_files, new_chart] = [(false, false), (true, false), (false, true), (true, true)];
        for (bundles, expected) in [
            (vec![files, chart], vec![0, 1]),
            (vec![files, chart, new_chart], vec![0, 2]),
            (vec![files, chart, new_chart, new_files], vec![0, 3]),
            (vec![new_chart, new_chart], vec![0, 1]),
        ] {
            let due = |(position, &(is_chart, has_unknown_apis))| Due { position, is_chart, has_unknown_apis };
            assert_eq!(next(&Vec::from_iter(bundles.iter().enumerate().map(due))), expected, "{bundles:?}");
        }
    }
}
