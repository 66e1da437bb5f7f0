use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::*;

fn knowing(values: &[&str]) -> Redactor {
    let mut redactor = Redactor::default();
    redactor.learn(values.iter().map(|value| (*value).into()));
    redactor
}

#[test]
fn a_message_loses_every_spelling_of_a_secret() {
    let mut redactor = Redactor::default();
    redactor.learn(secret_values(&json!({"data": {"a": "aHVudGVyMg=="}, "stringData": {"b": "x\"<y>\"z", "c": 42}})));
    let message = r#"hunter2 aHVudGVyMg== "x\"\u003cy\u003e\"z" [104 117 110 116 101 114 50] ?b=x%22%3Cy%3E%22z"#;
    assert_eq!(redactor.message(message), r#"(hidden) (hidden) "(hidden)" [(hidden)] ?b=(hidden)"#);
    assert_eq!(redactor.message("Value:42 code 422, 42 objects"), "Value:(hidden) code 422, 42 objects");
}

#[test]
fn a_value_is_found_at_any_offset_within_base64() {
    let redactor = knowing(&["correct-horse"]);
    for user in ["a:", "ab:", "abc:"] {
        assert!(redactor.is_in(&BASE64_STANDARD.encode(format!("{user}correct-horse@host"))), "{user}");
    }
}

#[test]
fn values_that_overlap_or_are_long_are_removed_whole() {
    let long = format!("x{}end", "é€".repeat(40));
    let redactor = knowing(&["first-half", "half-second", &long]);
    assert_eq!(redactor.message("a first-half-second b"), "a (hidden) b");
    assert_eq!(redactor.message(&format!("<{long}>")), "<(hidden)>");
}

/// A search that compared the whole value at each position would take some 10^11 steps here.
#[test]
fn a_value_that_repeats_itself_is_no_slower() {
    let redactor = knowing(&[&"a".repeat(300_000)]);
    assert_eq!(redactor.message(&"a".repeat(900_000)), HIDDEN);
}

#[test]
fn a_line_of_a_file_is_hidden_in_a_message_and_left_in_a_manifest() {
    let file = "metadata:\n  enabled: yes\nTOKEN='open-sesame'\nurl: db://me:swordfish@host/a\n";
    let redactor = knowing(&[file]);
    assert_eq!(redactor.message("at enabled: yes, open-sesame, swordfish"), "at (hidden), (hidden), (hidden)");
    assert_eq!(redactor.document(" metadata:\n+  enabled: yes\n"), " metadata:\n+  enabled: yes\n");
    assert!(redactor.is_in(file) && redactor.is_in("--password=swordfish"));
}

#[test]
fn a_short_value_is_in_a_manifest_only_where_it_is_a_value() {
    let redactor = knowing(&["root"]);
    assert!(["root", "--user=root", "a: 1\nuser: root\n"].iter().all(|text| redactor.is_in(text)));
    assert!(!redactor.is_in("root is the working directory, or the root."));
    assert_eq!(redactor.message("no access for root to chroot"), "no access for (hidden) to chroot");
}

#[test]
fn names_and_lockstep_s_own_words_stay_whichever_is_learnt_first() {
    let mut redactor = knowing(&["postgres", "1", "true", "hidden", "loss", "swordfish"]);
    let text = "StatefulSet.apps/db/postgresql: 1 pod, true [data-loss] (hidden) swordfish";
    assert!(!redactor.message(text).contains("postgresql"));
    redactor.spare(["StatefulSet.apps/db/postgresql".into()]);
    assert_eq!(redactor.message(text), text.replace("swordfish", HIDDEN));
    redactor.learn(["StatefulSet".into()]);
    assert_eq!(redactor.message(text), text.replace("swordfish", HIDDEN));
}

#[test]
fn the_password_of_any_url_is_hidden() {
    let shown = Redactor::default().message("dial db://me:swordfish@host:5432/a, https://host:443/b@c");
    assert_eq!(shown, "dial db://me:(hidden)@host:5432/a, https://host:443/b@c");
}

#[test]
fn a_copy_in_an_annotation_holds_earlier_values() {
    let copy = json!({"stringData": {"a": "earlier"}}).to_string();
    assert_eq!(secret_values(&json!({"metadata": {"annotations": {"any/copy": copy, "b": "c"}}})), ["earlier"]);
}

#[test]
fn a_credential_within_a_file_is_known_by_its_key() {
    for file in [
        "db:\n  password: hunter-two\n",
        r#"{"user":"shop","apiKey":"hunter-two"}"#,
        "host=db password=hunter-two sslmode=require",
    ] {
        assert!(super::spelling::parts(file).any(|part| part == "hunter-two"), "{file}");
    }
    let holds = |value: serde_json::Value| super::may_hold_credential(&value);
    assert!(holds(serde_json::json!({"env": [{"name": "DB_PASSWORD", "value": "hunter-two"}]})));
    assert!(!holds(
        serde_json::json!({"env": [{"name": "MODE", "value": "fast"}], "secretName": "tls", "automountServiceAccountToken": true})
    ));
}
