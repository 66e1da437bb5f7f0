//! What SOPS has encrypted within a value, as when a chart puts an encrypted file into a Secret.

use super::live::{Live, is_written};
use crate::diagnostic::{Check, Finding};
use crate::manifest::{Json, Object, sops};
use crate::redact;
use crate::stack::Stack;

pub fn check(stack: &Stack, live: Option<&Live>) -> Vec<Finding> {
    let written = stack.objects.iter().filter(|(index, _)| is_written(live, *index)).map(|(_, object)| object);
    let finding = |object: &Object| {
        let message = format!("{} holds text that SOPS has encrypted, which would be installed as it is", object.id);
        let hint = "give the secret through `valuesFiles` or a manifest of its own; waive this if a pod decrypts it";
        object.blame(Finding::blocked(Check::Ciphertext, message)).hint(hint)
    };
    written.filter(|object| object.id.kind != "SopsSecret" && has_ciphertext(object)).map(finding).collect()
}

fn has_ciphertext(object: &Object) -> bool {
    let mut is_found =
        object.id.is_secret() && redact::secret_values(object.value()).iter().any(|text| sops::is_in(text));
    object.value().walk(&mut |_, value| is_found |= sops::is_in(value.text()));
    is_found
}
