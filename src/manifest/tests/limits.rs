//! Input past each limit is refused, and input just inside it is read.

use super::{objects, probe, refusal, values};
use crate::manifest::{MOST_BYTES, MOST_OBJECTS};

#[test]
fn bytes() {
    assert_eq!(refusal(vec![0; MOST_BYTES + 1]), "in.yaml: the input is larger than 256 MiB; split the input\n");
}

#[test]
fn number_of_objects() {
    let stream = "{apiVersion: v1, kind: A, metadata: {name: a}}\n---\n".repeat(MOST_OBJECTS + 5);
    assert!(refusal(stream).starts_with("in.yaml:200001: the input holds more than 100000 objects"));
}

#[test]
fn nesting() {
    let flow = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(objects(probe(&flow(90))).len(), 1);
    let through_alias = format!("[&a {}, {}*a{}]", flow(60), "[".repeat(60), "]".repeat(60));
    for value in [flow(110), through_alias] {
        assert!(refusal(probe(&value)).starts_with("in.yaml:6: values are nested more than 100 deep"));
    }
    assert!(refusal(format!("\n{{\"a\": {}}}", flow(110))).starts_with("in.yaml:2: values are nested more than 100"));
}

#[test]
fn nesting_deep_enough_to_exhaust_a_stack() {
    let depth: usize = 200_000;
    let json = format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    for text in ["[".repeat(depth), "- ".repeat(depth), "? ".repeat(depth), json] {
        assert!(refusal(text).starts_with("in.yaml:1: "));
    }
}

#[test]
fn aliases_in_one_document() {
    let level = |level: usize| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    let bomb = |levels: usize| format!("a0: &a0 x\n{}", (1..levels).map(level).collect::<String>());
    assert_eq!(values(bomb(4))[0]["a3"][8][8][8], "x");
    assert!(refusal(bomb(30)).starts_with("in.yaml:7: aliases expand this document by more than 8 MiB"));
}

#[test]
fn aliases_across_documents() {
    let document = probe(&format!("[&a {}, {}]", "x".repeat(1 << 14), "*a,".repeat(400)));
    let said = refusal(format!("{document}---\n").repeat(12));
    assert!(said.starts_with("in.yaml:71: aliases expand the input by more than 64 MiB"), "{said}");
}

#[test]
fn number_of_errors() {
    assert_eq!(refusal("a: [\n---\n".repeat(1000)).lines().count(), 20);
}
