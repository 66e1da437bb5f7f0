//! What the words that operators use for a phase, a condition or a reason say about health.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Failed,
    /// A failure, unless something else shows that work is going on.
    Degraded,
    Busy,
    /// Not ready, with no word on why.
    Lacking,
    /// Probably not ready.
    Doubtful,
    /// At rest on purpose, or until someone uses or approves it.
    Idle,
    Good,
    Neutral,
}

const FAILED: &str = "abort aborted backoff broken canceled cancelled cannot conflict conflicted crash crashed crashing \
    denied err error errored errors exceeded exception expired fail failed failing failure failures fatal fault faulted \
    forbidden incompatible invalid irreconcilable misconfiguration misconfigured orphan orphaned refused rejected \
    stalled timedout timeout unable unauthorized unrecoverable unsupported";
const BUSY: &str = "applying attaching awaiting binding bootstrapping building cloning configuring connecting creating \
    deleting deploying downloading expanding importing init initialising initializing inprogress installing issuing \
    launching loading migrating modifying pending preparing processing progress progressing promoting provisioning \
    queued rebalancing reconciling reconfiguring recovering resizing restarting restoring resuming retrying rolling \
    scaling scheduling starting stopping submitted terminating updating upgrading validating verifying wait waiting";
const LACKING: &str = "disconnected down incomplete insufficient missing notready offline red unavailable unbound \
    unhealthy unreachable unready unresolved unschedulable unsynced";
const DOUBTFUL: &str = "blocked critical lost new outdated partial partially stale unknown warn warning yellow";
const IDLE: &str =
    "approval consumer disabled halted hibernated hibernating idle inactive paused standby stopped suspended";
/// Work has ended well.
const DONE: &str = "available complete completed deployed done finished healthy ready reconciled succeed succeeded \
    success successful successfully";
const GOOD: &str = "accepted active admitted applied approved attached bound compliant configured connected current \
    enforced established exists green installed issued listening live normal ok online operational passed passing \
    programmed promoted provisioned published resolved running serving stable streaming sync synced synchronized up \
    updated uptodate valid validated verified watching working";
/// Good as a phase. As a condition, each is one step of several.
const STEPS: &str = "created initialised initialized launched registered scheduled started";

pub fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// In lower case, from `camelCase`, `SNAKE_CASE` or a sentence.
pub fn split(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    for part in text.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|part| !part.is_empty()) {
        let is_upper = |at: usize| part.as_bytes().get(at).map(u8::is_ascii_uppercase);
        let begins = |at: &usize| {
            is_upper(*at) == Some(true) && (is_upper(at - 1) == Some(false) || is_upper(at + 1) == Some(false))
        };
        let mut start = 0;
        for end in (1..part.len()).filter(begins).chain([part.len()]) {
            words.push(part[start..end].to_ascii_lowercase());
            start = end;
        }
    }
    words
}

pub fn ends_in(text: &str, list: &str) -> bool {
    split(text).last().is_some_and(|word| is_in(list, word))
}

pub fn says_done(text: &str) -> bool {
    tone(text) == Tone::Good && split(text).iter().any(|word| is_in(DONE, word))
}

pub fn is_step(text: &str) -> bool {
    ends_in(text, STEPS)
}

fn of_word(word: &str, is_negated: bool) -> Tone {
    let lists = [
        (FAILED, Tone::Failed),
        ("degraded", Tone::Degraded),
        (BUSY, Tone::Busy),
        (LACKING, Tone::Lacking),
        (DOUBTFUL, Tone::Doubtful),
        (IDLE, Tone::Idle),
        (DONE, Tone::Good),
        (GOOD, Tone::Good),
        (STEPS, Tone::Good),
    ];
    let plain = lists.into_iter().find(|(list, _)| is_in(list, word)).map_or(Tone::Neutral, |(_, tone)| tone);
    match plain {
        _ if !is_negated => plain,
        _ if is_in("allowed found permitted supported valid", word) => Tone::Failed,
        Tone::Good => Tone::Lacking,
        Tone::Failed | Tone::Degraded => Tone::Good,
        _ => Tone::Neutral,
    }
}

pub fn tone(text: &str) -> Tone {
    let mut words = split(text);
    words.retain(|word| !is_in("of yet", word));
    let is_negation = |word: &String| is_in("never no non not out without", word);
    let of = |(at, word): (usize, &String)| of_word(word, at > 0 && is_negation(&words[at - 1]));
    let tones = Vec::from_iter(words.iter().enumerate().map(of));
    let has = |tone: &Tone| tones.contains(tone);
    let opens_with = |test: fn(&str) -> bool| words.first().is_some_and(|word| test(word));
    // The last word has the say in `ProvisioningSucceeded`, and the first in `WaitingForReady`.
    let ends_well = tones.last() == Some(&Tone::Good)
        && !has(&Tone::Lacking)
        && !opens_with(|word| is_in("awaiting partially pending wait waiting", word))
        && (words.len() <= 2 || tones[0] != Tone::Busy);
    let order = [Tone::Failed, Tone::Degraded, Tone::Idle, Tone::Busy, Tone::Lacking, Tone::Doubtful, Tone::Good];
    match order.into_iter().find(has) {
        Some(Tone::Busy | Tone::Doubtful) if ends_well => Tone::Good,
        // In a long sentence, a mild word such as `exists` may be about anything.
        Some(Tone::Good) if words.len() > 5 && !words.iter().any(|word| is_in(DONE, word)) => Tone::Neutral,
        Some(tone) => tone,
        None if opens_with(|word| word.len() > 5 && word.ends_with("ing")) => Tone::Doubtful,
        None if words.len() > 2 && words.iter().any(is_negation) => Tone::Doubtful,
        None => Tone::Neutral,
    }
}
