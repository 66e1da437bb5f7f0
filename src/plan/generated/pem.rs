//! Which generated certificates and keys work only together.

use std::collections::HashSet;

use base64::Engine;

/// No two keys share a run of this many bytes, and every public key is longer.
const RUN: usize = 40;

pub fn is_pem(text: &str) -> bool {
    text.trim_start().starts_with("-----BEGIN ")
}

pub fn is_private(text: &str) -> bool {
    is_pem(text) && text.contains("PRIVATE KEY-----")
}

/// The bytes of its first block.
pub fn bytes(text: &str) -> Vec<u8> {
    let body = text.trim_start().lines().skip(1).map(str::trim).take_while(|line| !line.starts_with("-----"));
    base64::prelude::BASE64_STANDARD.decode(body.collect::<String>()).unwrap_or_default()
}

/// For each text, whether it is a certificate, or a key whose public part is in one of the certificates. Any other key
/// stands alone, and may be what data is encrypted with.
pub fn certified(texts: &[String]) -> Vec<bool> {
    let is_certificate = |text: &&String| is_pem(text) && text.contains("CERTIFICATE-----");
    let certificates: Vec<Vec<u8>> = texts.iter().filter(is_certificate).map(|text| bytes(text)).collect();
    let runs: HashSet<&[u8]> = certificates.iter().flat_map(|bytes| bytes.windows(RUN)).collect();
    let is_member = |text: &String| {
        is_certificate(&text) || (is_pem(text) && bytes(text).windows(RUN).any(|run| runs.contains(run)))
    };
    texts.iter().map(is_member).collect()
}
