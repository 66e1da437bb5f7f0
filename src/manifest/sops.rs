//! What SOPS has encrypted: how to know it, and what stands for its values where there is no key.

use serde_json::Value;

use super::Json;
use crate::diagnostic::Finding;

/// Stands for each secret text in the rendering that the lock knows. It passes as a name and as base64.
pub const PLACEHOLDER: &str = "lockstepplaceholder0";
/// The start of each encrypted value.
pub const MARK: &str = "ENC[AES256_GCM,data:";

pub fn is_encrypted(document: &Value) -> bool {
    document["sops"]["mac"].is_string() && !is_for_operator(document)
}

/// An operator decrypts these in the cluster, with a key of its own.
fn is_for_operator(document: &Value) -> bool {
    document["kind"] == "SopsSecret" && document["apiVersion"].text().starts_with("isindir.github.com/")
}

/// Whether a text holds an encrypted file. Each ends with a MAC, which is encrypted as a value is.
pub fn is_in(text: &str) -> bool {
    text.contains(MARK) && text.contains("==,type:str]")
}

/// The type of the plain value, if this is an encrypted one.
fn type_of(value: &Value) -> Option<&str> {
    Some(value.as_str()?.strip_prefix(MARK)?.strip_suffix(']')?.rsplit_once(",type:")?.1)
}

/// For a document that has no `sops` key, so that nobody could decrypt it.
pub fn refuse_ciphertext(document: &Value) -> Result<(), Finding> {
    let mut found = None;
    document.walk(&mut |path, value| found = found.take().or_else(|| type_of(value).map(|_| super::pointer(path))));
    found.filter(|_| !is_for_operator(document)).map_or(Ok(()), |pointer| {
        Err(Finding::error(format!("the value at {pointer} was encrypted by SOPS, and cannot be decrypted here"))
            .hint("give the whole file as sops wrote it, with its `sops` key, under `valuesFiles`, `manifests` or `kustomize`"))
    })
}

/// As [`mask`], for a manifest. Its identity must be readable.
pub fn mask_manifest(document: &mut Value) -> Result<bool, Finding> {
    let is_hidden = |object: &Value| {
        let parts = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"];
        object["kind"].is_null() || parts.iter().any(|part| object.pointer(part).and_then(type_of).is_some())
    };
    if is_encrypted(document) && document["items"].items().iter().chain([&*document]).any(is_hidden) {
        return Err(Finding::error(
            "the kind or the name of this manifest is encrypted, so it cannot be read without a key",
        )
        .hint(
            "set `encrypted_regex: ^(data|stringData)$` for it in .sops.yaml, then decrypt it and encrypt it again",
        ));
    }
    Ok(mask(document))
}

/// Puts a placeholder of the right type for each encrypted value, and says whether the document was encrypted.
pub fn mask(document: &mut Value) -> bool {
    fn descend(value: &mut Value, key: &str, parent: &str) {
        match value {
            Value::Object(map) => map.iter_mut().for_each(|(inner, child)| descend(child, inner, key)),
            Value::Array(items) => {
                items.retain(|item| type_of(item) != Some("comment"));
                items.iter_mut().for_each(|item| descend(item, "", key));
            }
            _ => {
                *value = match type_of(value) {
                    None => return,
                    Some("int" | "float") => 1.into(),
                    // A switch decides which objects and images there are. Ciphertext is as long as its plain text,
                    // and of `True` and `False` only the first leaves two signs of padding.
                    Some("bool") => value.text().contains("==,iv:").into(),
                    Some("time") => "2000-01-01T00:00:00Z".into(),
                    Some(_) => text_for(key, parent == "data").into(),
                }
            }
        }
    }
    let is_encrypted = is_encrypted(document);
    if is_encrypted {
        document.remove_at("/sops");
        descend(document, "", "");
    }
    is_encrypted
}

/// The API server demands JSON under the keys of a registry's login.
pub fn text_for(key: &str, is_base64: bool) -> &'static str {
    match key {
        ".dockerconfigjson" | ".dockercfg" if is_base64 => "e30=",
        ".dockerconfigjson" | ".dockercfg" => "{}",
        _ => PLACEHOLDER,
    }
}

/// An encrypted file of variables, with placeholders.
pub fn mask_variables(text: &str) -> String {
    let assigned = text.lines().filter(|line| !line.starts_with("sops_") && !line.starts_with('#'));
    let masked = |(name, value): (&str, &str)| {
        format!("{name}={}\n", if value.starts_with(MARK) { text_for(name, false) } else { value })
    };
    assigned.filter_map(|line| line.split_once('=')).map(masked).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(kind: &str) -> String {
        format!("{MARK}YQ==,iv:YQ==,tag:YQ==,type:{kind}]")
    }

    #[test]
    fn each_value_gets_a_placeholder_of_its_type_and_comments_go() {
        let list = ["comment", "str", "int", "float", "bool", "time"].map(secret);
        let data = json!({".dockerconfigjson": secret("str")});
        let mut document = json!({"list": list, "data": data, "open": "a", "sops": {"mac": secret("str")}});
        assert!(mask(&mut document));
        let list = json!([PLACEHOLDER, 1, 1, true, "2000-01-01T00:00:00Z"]);
        assert_eq!(document, json!({"list": list, "data": {".dockerconfigjson": "e30="}, "open": "a"}));
        assert!(!mask(&mut json!({"sops": {"enabled": true}})));
    }

    #[test]
    fn ciphertext_passes_only_for_the_operator_that_decrypts_it() {
        let mut document = json!({"apiVersion": "isindir.github.com/v1alpha3", "kind": "SopsSecret"});
        document["sops"] = json!({"mac": secret("str")});
        assert!(!mask(&mut document) && refuse_ciphertext(&document).is_ok());
        let cause = refuse_ciphertext(&json!({"a": [secret("str")]})).unwrap_err().message;
        assert!(cause.starts_with("the value at /a/0 "), "{cause}");
    }
}
