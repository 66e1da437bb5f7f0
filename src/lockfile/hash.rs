//! Commits and digests as text.

pub fn is_hash(text: &str, lengths: &[usize]) -> bool {
    lengths.contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A commit as the lock holds it.
pub fn is_whole_commit(text: &str) -> bool {
    is_hash(text, &[40, 64])
}

/// The start of a commit or digest, for messages.
pub fn short(hash: &str) -> &str {
    hash.get(..hash.find(':').map_or(7, |colon| colon + 13)).unwrap_or(hash)
}
