//! What YAML means. Each table is checked against the real kubectl as well as against the reader.

use serde_json::{Value, json};

use super::{kubectl, probe, refusal, values};
use crate::diagnostic::{Check, Finding};
use crate::manifest::read;

/// A value as written, and as JSON.
const AGREED: &[(&str, &str)] = &[
    ("{a: &x [1, 2], b: *x}", r#"{"a": [1, 2], "b": [1, 2]}"#),
    ("0b101", "5"),
    ("|\n    a", r#""a\n""#),
    ("[yEs, oN, tRUE]", r#"["yEs", "oN", "tRUE"]"#),
    (r#"["yes", 'no', "on", 'off', "y", 'n', "true"]"#, r#"["yes", "no", "on", "off", "y", "n", "true"]"#),
    ("[Yes, NO, On, OFF, True, FALSE]", "[true, false, true, false, true, false]"),
    ("[yes, no, on, off]", "[true, false, true, false]"),
    ("[y, n, Y, N]", "[true, false, true, false]"),
    ("2001-12-14", r#""2001-12-14""#),
    ("{a: 1, a: 2}", r#"{"a": 2}"#),
    ("=", r#""=""#),
    ("1e3", "1000"),
    ("12345e7", "123450000000"),
    ("1234e567", r#""1234e567""#),
    ("1.0", "1"),
    ("1.10", "1.1"),
    (".5", "0.5"),
    ("1.", "1"),
    ("[\n  a,\n  b\n]", r#"["a", "b"]"#),
    ("[http://a:80/x]", r#"["http://a:80/x"]"#),
    ("0X1F", "31"),
    ("0x1F", "31"),
    ("[inf, nan, Infinity]", r#"["inf", "nan", "Infinity"]"#),
    ("123456789012345678901234567890", "1.2345678901234568e+29"),
    ("9223372036854775807", "9223372036854775807"),
    ("18446744073709551615", "18446744073709552000"),
    ("{1.10: a}", r#"{"1.1": "a"}"#),
    ("{8080: a}", r#"{"8080": "a"}"#),
    ("{0644: a, 0x1F: b}", r#"{"31": "b", "420": "a"}"#),
    ("{on: a, off: b}", r#"{"false": "b", "true": "a"}"#),
    (r#"{"yes": a, 'on': b, "y": c, "0644": d}"#, r#"{"0644": "d", "on": "b", "y": "c", "yes": "a"}"#),
    ("{y: a, n: b}", r#"{"false": "b", "true": "a"}"#),
    ("{yes: a, no: b}", r#"{"false": "b", "true": "a"}"#),
    ("{base: &b {a: 1, c: 1}, out: {c: 2, <<: *b}}", r#"{"base": {"a": 1, "c": 1}, "out": {"a": 1, "c": 1}}"#),
    (
        "{p: &p {a: 1}, q: &q {a: 2, c: 2}, out: {<<: [*p, *q]}}",
        r#"{"out": {"a": 1, "c": 2}, "p": {"a": 1}, "q": {"a": 2, "c": 2}}"#,
    ),
    (r#"{"<<": {a: 1}}"#, r#"{"<<": {"a": 1}}"#),
    ("{base: &b {a: 1, c: 1}, out: {<<: *b, c: 2}}", r#"{"base": {"a": 1, "c": 1}, "out": {"a": 1, "c": 2}}"#),
    ("", "null"),
    ("[~, null, Null, NULL]", "[null, null, null, null]"),
    ("nULL", r#""nULL""#),
    (r#"["~", "null", ""]"#, r#"["~", "null", ""]"#),
    ("0644", "420"),
    ("0o644", "420"),
    ("089", "89"),
    ("-0644", "-420"),
    (r#""0644""#, r#""0644""#),
    ("+12", "12"),
    ("\"a\nb\"", r#""a b""#),
    ("1:30", r#""1:30""#),
    ("\tx", r#""x""#),
    ("!!binary aGVsbG8=", r#""hello""#),
    ("!Ref 12", r#""12""#),
    ("!!float 1", "1"),
    (r#"!!int "12""#, "12"),
    ("[!!str 0644, !!str yes]", r#"["0644", "yes"]"#),
    ("2001-12-14 21:59:43.10", r#""2001-12-14 21:59:43.10""#),
    ("1_000.5", "1000.5"),
    ("1_000", "1000"),
    ("1_", "1"),
    ("1.2.3", r#""1.2.3""#),
    ("00", "0"),
];

/// What both refuse, with part of our reason.
const REFUSED: &[(&str, &str)] = &[
    ("*nope", "invalid YAML"),
    (".inf", "no infinity"),
    (".nan", "no NaN"),
    ("{[a]: b}", "a key is a map or a list"),
    ("{~: a}", "a key is empty or null"),
    ("{{ .Values.x }}", "render it first"),
    ("{<<: 1}", "`<<` needs a map"),
    ("!!int abc", "does not fit its `!!` tag"),
    ("&x [*x]", "inside its own anchor"),
];

#[test]
fn values_mean_what_they_mean_to_kubectl() {
    let stream: String = AGREED.iter().map(|(written, _)| format!("---\n{}", probe(written))).collect();
    let (ours, theirs) = (values(&stream), kubectl(&stream).unwrap());
    assert_eq!((ours.len(), theirs.len()), (AGREED.len(), AGREED.len()));
    for (position, (written, meant)) in AGREED.iter().enumerate() {
        let meant: Value = serde_json::from_str(meant).unwrap();
        assert_eq!(ours[position]["spec"]["value"], meant, "{written}");
        assert_eq!(theirs[position]["spec"]["value"], meant, "kubectl, on {written}");
    }
}

#[test]
fn values_that_kubectl_refuses_are_refused_at_their_line() {
    for (written, cause) in REFUSED {
        let said = refusal(probe(written));
        assert!(said.starts_with("in.yaml:6: ") && said.contains(cause), "{written}: {said}");
        assert_eq!(kubectl(probe(written)), None, "{written}");
    }
}

#[test]
fn a_file_mode_is_octal_and_a_lone_equals_sign_is_text() {
    let written = "\n    defaultMode: 0644\n    flags: [yes, no, on]\n    enum:\n    - =\n    - =~";
    let meant = json!({"defaultMode": 420, "flags": [true, false, true], "enum": ["=", "=~"]});
    assert_eq!(values(probe(written))[0]["spec"]["value"], meant);
}

#[test]
fn files_are_cut_into_documents_as_kubectl_cuts_them() {
    let (one, two) = (probe("1"), probe("2"));
    for (stream, count) in [
        (format!("---\n---\n# only a comment\n---\n{one}---\n"), 1),
        (format!("null\n---\n{one}"), 1),
        (format!("{one}...\n"), 1),
        (format!("{one}--- # comment\n{two}"), 2),
        (format!("\u{FEFF}{one}---\n\u{FEFF}{two}"), 2),
        (probe("|\n    a").trim_end().to_owned(), 1),
        (format!("---\n{}", probe("|\n    a\n    b")).replace('\n', "\r\n"), 1),
    ] {
        assert_eq!(values(&stream).len(), count, "{stream}");
        assert_eq!(Some(values(&stream)), kubectl(&stream), "{stream}");
    }
}

#[test]
fn files_that_kubectl_refuses_are_refused_at_their_line() {
    for (stream, start) in [
        (format!("{}---\n{}", probe("&x a"), probe("*x")), "in.yaml:13: invalid YAML"),
        (format!("{}--- {{a: b}}\n", probe("a")), "in.yaml:7: only a comment may follow `---`"),
        (format!("%YAML 1.1\n---\n{}", probe("a")), "in.yaml:2: invalid YAML"),
        (probe("a").replace("  value", "\tvalue"), "in.yaml:6: invalid YAML"),
    ] {
        assert!(refusal(&stream).starts_with(start), "{stream}: {}", refusal(&stream));
        assert_eq!(kubectl(&stream), None, "{stream}");
    }
}

#[test]
fn on_purpose_what_kubectl_silently_drops_is_refused() {
    let (one, two) = (probe("1"), probe("2").replace("name: probe", "name: second"));
    for (stream, start) in [
        (format!("{one}{two}"), "in.yaml:9: `metadata` is given twice"),
        (format!("{one}...\n{two}"), "in.yaml:8: kubectl would silently drop this document"),
    ] {
        assert!(refusal(&stream).starts_with(start), "{}", refusal(&stream));
        assert_eq!(kubectl(&stream).unwrap().len(), 1);
    }
}

#[test]
fn on_purpose_binary_that_kubectl_damages_is_refused() {
    assert!(refusal(probe("!!binary /w==")).contains("kubectl would damage it"));
    assert_eq!(kubectl(probe("!!binary /w==")).unwrap()[0]["spec"]["value"], "\u{FFFD}");
}

#[test]
fn on_purpose_valid_yaml_that_kubectl_refuses_is_read() {
    for (written, meant) in [(r#""a\/b""#, "a/b"), ("|\n    \ta", "\ta\n")] {
        assert_eq!(values(probe(written))[0]["spec"]["value"], meant);
        assert_eq!(kubectl(probe(written)), None);
    }
}

#[test]
fn a_key_with_two_values_is_a_warning_that_shows_neither() {
    let warnings = |written: &str| -> Vec<Finding> { read("in.yaml", probe(written).as_bytes()).unwrap().warnings };
    let [warning] = warnings("\n    a: s3cret\n    a: other").try_into().unwrap();
    assert_eq!((warning.check, warning.place.as_ref().unwrap().line), (Some(Check::DuplicateKey), Some(8)));
    assert!(!format!("{warning:?}").contains("s3cret"));
    assert_eq!(warnings("{a: 1, a: 1}"), []);
    assert_eq!(warnings("{<<: {a: 1}, a: 2}"), []);
}
