//! The rules on imports and I/O, held against `src`. They have no exceptions: move the code instead.

mod parse;
mod resolve;
mod rules;
mod samples;

use std::sync::LazyLock;

use resolve::Crate;
use rules::Violations;

use crate::support::workspace::in_repository;

#[track_caller]
fn assert_holds(rule: fn(&Crate) -> Violations) {
    static SOURCE: LazyLock<Crate> =
        LazyLock::new(|| Crate::read(&|file| std::fs::read_to_string(in_repository("src").join(file)).ok()));
    let lines = Vec::from_iter(rule(&SOURCE).iter().map(ToString::to_string));
    assert!(lines.is_empty(), "the rule is broken in {} places:\n{}", lines.len(), lines.join("\n"));
}

#[test]
fn modules_import_only_from_earlier_rows_and_their_own_without_a_cycle() {
    assert_holds(rules::layers);
}

#[test]
fn pure_modules_have_no_async_no_io_and_no_clock() {
    assert_holds(rules::purity);
}

#[test]
fn stages_keep_to_their_boundaries() {
    assert_holds(rules::boundaries);
}

#[test]
fn only_report_and_cli_print() {
    assert_holds(rules::printing);
}

#[test]
fn only_apply_writes_to_a_cluster() {
    assert_holds(rules::writes);
}

#[test]
fn no_two_files_import_each_other() {
    assert_holds(rules::mutual_imports);
}
