//! For how long a request that fails is worth repeating.

use std::time::{Duration, Instant};

use crate::api::ApiError;

/// A server that answers one request with the same 500 for this long, and takes others, will not think better of it.
const LASTING: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Patience {
    /// The message of the last 500, and since when it has been that.
    repeated: Option<(String, Instant)>,
}

impl Patience {
    pub fn allows(&mut self, error: &ApiError, is_server_well: bool, now: Instant) -> bool {
        let is_suspect = error.is(500) && !error.is_webhook_down() && is_server_well;
        let since =
            self.repeated.take().filter(|(message, _)| *message == error.message).map_or(now, |(_, since)| since);
        self.repeated = is_suspect.then(|| (error.message.clone(), since));
        error.is_transient() && !(is_suspect && now - since >= LASTING)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_500_from_a_server_that_is_otherwise_well_ends_the_retries() {
        let allows = |answers: [(u16, &str, bool); 3]| {
            let (mut patience, began) = (Patience::default(), Instant::now());
            let each = answers.iter().zip(0..).map(|((code, body, is_well), turn)| {
                patience.allows(&ApiError::from_reply(*code, body.as_bytes()), *is_well, began + LASTING * turn * 3 / 5)
            });
            each.collect::<Vec<_>>()
        };
        assert_eq!(allows([(500, "broken", true); 3]), [true, true, false]);
        assert_eq!(allows([(500, "broken", true), (500, "other", true), (500, "broken", true)]), [true; 3]);
        assert_eq!(allows([(500, "broken", true), (500, "broken", false), (500, "broken", true)]), [true; 3]);
        assert_eq!(allows([(500, "failed calling webhook", true); 3]), [true; 3]);
        assert_eq!(allows([(503, "busy", true); 3]), [true; 3]);
    }
}
