//! Whatever is written reads back unchanged, here and in kubectl.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{kubectl, values};
use crate::manifest::{scalar, write};

/// Pieces that mean something to YAML.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "a", "yes", "n", "null", "~", "0", "644", "1_", "0x", "1e3", ".", ".inf", "2001-12-14", "=", "<<", "-", "---", "...",
    ":", "#", "?", "!", "&", "*", "|", ">", "%", "@", "`", ",", "[", "]", "{", "}", "'", "\"", "\\", "/", " ", " ", "\t",
    "\n", "\n", "\n", "\r", "\0", "\u{7F}", "\u{85}", "\u{A0}", "é", "\u{2028}", "\u{FEFF}", "\u{FFFF}", "🙂",
];

fn text() -> impl Strategy<Value = String> {
    prop_oneof![9 => vec(select(PIECES), 0..6).prop_map(|pieces| pieces.concat()), 1 => any::<String>()]
}

fn object(spec: Value) -> Value {
    json!({"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec})
}

fn any_object() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        1 => select(vec![json!(null), json!(true), json!(false), json!(i64::MIN), json!(i64::MAX)]),
        1 => any::<i64>().prop_map(Value::from),
        1 => prop::num::f64::NORMAL.prop_map(scalar::number),
        9 => text().prop_map(Value::from),
    ];
    let nested = leaf.prop_recursive(4, 40, 5, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..5).prop_map(Value::from),
            btree_map(text(), inner, 0..5).prop_map(Value::from_iter)
        ]
    });
    nested.prop_map(|value| object(json!([value])))
}

fn runner() -> TestRunner {
    TestRunner::new(Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })
}

#[track_caller]
fn reads_back(value: &Value) {
    let json = write::json(value);
    assert_eq!(&serde_json::from_str::<Value>(&json).unwrap(), value);
    for text in [write::yaml(value), json] {
        assert_eq!(values(&text), std::slice::from_ref(value), "{text}");
    }
}

#[test]
fn random_values_read_back() {
    let check = |value: Value| {
        reads_back(&value);
        Ok(())
    };
    runner().run(&any_object(), check).unwrap();
}

#[test]
fn kubectl_reads_random_values_back() {
    let mut runner = runner();
    let mut written: Vec<Value> = (0..500).map(|_| any_object().new_tree(&mut runner).unwrap().current()).collect();
    written.push(object(json!({"k".repeat(2000): {"a": [1]}})));
    let yaml: String = written.iter().map(|value| format!("---\n{}", write::yaml(value))).collect();
    // After `---`, JSON is parsed as YAML, which is also what the API server does to the body of an apply.
    let json: String = written[..500].iter().map(|value| format!("---\n{}\n", write::json(value))).collect();
    for (text, count) in [(yaml, 501), (json, 500)] {
        let read = kubectl(text).unwrap();
        assert_eq!(read.len(), count);
        read.iter().zip(&written).for_each(|(read, written)| assert_eq!(read, written));
    }
}

#[test]
fn a_key_may_be_longer_than_yaml_looks_ahead_for_its_colon() {
    for child in [json!(1), json!("a\nb"), json!([[1], 2]), json!({"a": 1})] {
        reads_back(&json!({"a": [{"k".repeat(1025): child, "z": 1}], "\u{7F}".repeat(200): child}));
    }
}

#[test]
fn yaml_is_quoted_only_where_a_reader_could_mistake_it() {
    let value = json!({"image": "a.test/b:1", "on": "1.10", "script": "a\n\n  b\n", "items": [{"a": [], "b": {}}]});
    assert_eq!(
        write::yaml(&value),
        "image: a.test/b:1\nitems:\n- a: []\n  b: {}\n\"on\": \"1.10\"\nscript: |\n  a\n\n    b\n"
    );
}
