//! Each rule on small made-up trees: what it must find, and what it must let pass.

use std::collections::BTreeSet;

use super::resolve::Crate;
use super::rules::{self, Violations};

const NONE: [&str; 0] = [];

/// The violations among these files. `main.rs` is made up to declare their top-level modules.
fn check(rule: fn(&Crate) -> Violations, files: &[(&str, &str)]) -> Vec<String> {
    let tops = BTreeSet::from_iter(files.iter().map(|(file, _)| file.split(['/', '.']).next().unwrap()));
    let main = String::from_iter(tops.iter().map(|top| format!("mod {top};")));
    let files = [files, &[("main.rs", &main)]].concat();
    let source = Crate::read(&|wanted| files.iter().find(|(file, _)| *file == wanted).map(|(_, text)| (*text).into()));
    rule(&source).iter().map(ToString::to_string).collect()
}

#[test]
fn a_later_row_is_found_however_it_is_named() {
    for code in [
        "use crate::plan::Plan;",
        "use crate::{event, plan::{self as later}};",
        "use crate::plan::*;",
        "pub use super::plan::Plan;",
        "fn f() { use crate::plan::Plan; }",
        "fn f() { crate::plan::make(); }",
        "fn f(_: Vec<super::plan::Plan>) {}",
        "fn f() { let self::super::plan::Plan { .. } = g(); }",
        "fn f() { json!({\"a\": [crate::plan::make()]}); }",
        "#[derive(crate::plan::Plan)] struct S;",
        "mod inner { impl super::super::plan::Plan {} }",
        "#[cfg(not(test))] use crate::plan::Plan;",
    ] {
        let files = [("manifest.rs", &*format!("\n{code}")), ("event.rs", ""), ("plan.rs", "pub struct Plan;")];
        let expected = ["src/manifest.rs:2: `manifest` names `plan`, which is in a later row"];
        assert_eq!(check(rules::layers, &files), expected, "{code}");
    }
}

#[test]
fn earlier_rows_tests_comments_and_namesakes_pass() {
    for code in [
        "use crate::event::Event;",
        "#[cfg(test)] mod tests;",
        "#[cfg(test)] mod tests { use crate::plan::Plan; }",
        "#[cfg(test)] use crate::plan::Plan;",
        "impl S { #[cfg(test)] fn f() { crate::plan::make(); } }",
        "/// See [`crate::plan`].\nconst TEXT: &str = \"crate::plan\";",
        "mod plan { pub fn make() {} } fn f() { plan::make(); }",
    ] {
        let files = [("manifest.rs", code), ("event.rs", "pub struct Event;"), ("plan.rs", "pub struct Plan;")];
        assert_eq!(check(rules::layers, &files), NONE, "{code}");
    }
}

#[test]
fn a_module_in_no_row_is_found() {
    assert_eq!(check(rules::layers, &[("util/mod.rs", "")]), ["src/util/mod.rs:1: `util` is in no row"]);
}

#[test]
fn a_row_may_hold_a_chain_and_no_cycle() {
    let row = |last| {
        [
            ("check.rs", "use crate::diff::D;"),
            ("diff.rs", "use crate::graph::G;"),
            ("graph.rs", last),
            ("readiness.rs", "use crate::diff::D;"),
        ]
    };
    assert_eq!(check(rules::layers, &row("")), NONE);
    assert_eq!(
        check(rules::layers, &row("use crate::check::C;")),
        [
            "src/check.rs:1: `check` names `diff`, which leads back to it",
            "src/diff.rs:1: `diff` names `graph`, which leads back to it",
            "src/graph.rs:1: `graph` names `check`, which leads back to it",
        ]
    );
}

#[test]
fn async_io_and_clocks_are_found_in_pure_modules_only() {
    for (code, what) in [
        ("async fn f() {}", "has `async`"),
        ("fn f() { let _ = async {}; }", "has `async`"),
        ("fn f() { let _ = async || 1; }", "has `async`"),
        ("fn f() { vec![async {}]; }", "has `async`"),
        ("use std::{fmt, fs};", "names `std::fs`"),
        ("fn f(_: ::std::net::TcpStream) {}", "names `std::net`"),
        ("fn f() { std::process::exit(1) }", "names `std::process`"),
        ("fn f() { format!(\"{:?}\", std::env::var(\"A\")); }", "names `std::env`"),
        ("use std::io; fn f() { io::stdin(); }", "names `std::io::stdin`"),
        ("use std::io::stderr;", "names `std::io::stderr`"),
        ("fn f() { println!(); }", "names `println!`"),
        ("use tokio::sync::Notify;", "names `tokio`"),
        ("impl From<kube::Error> for E {}", "names `kube`"),
        ("use reqwest as web;", "names `reqwest`"),
        ("use std::time::Instant as Moment; fn f() { Moment::now(); }", "names `std::time::Instant::now`"),
        ("use std::time; fn f() { g(time::SystemTime::now); }", "names `std::time::SystemTime::now`"),
        ("use jiff::Timestamp; fn f() { Timestamp::now(); }", "names `jiff::Timestamp::now`"),
        ("fn f(since: Moment) { since.elapsed(); }", "calls `.elapsed()`"),
        ("fn f(config: Config) { assert!(config.path.is_dir()); }", "calls `.is_dir()`"),
        ("use std::path::Path; fn f() { g(Path::exists); }", "names `exists`"),
        ("impl S { fn exists(&self) {} } fn f(path: &std::path::Path) { path.exists(); }", "calls `.exists()`"),
    ] {
        let expected = [format!("src/plan.rs:1: `plan` is pure, and {what}")];
        assert_eq!(check(rules::purity, &[("plan.rs", code), ("tools.rs", code)]), expected, "{code}");
    }
}

#[test]
fn pure_modules_may_hold_paths_and_times_that_they_are_given() {
    for code in [
        "use std::path::Path; fn f(path: &Path) { path.join(\"a\").parent(); }",
        "use std::time::Instant; fn f(now: Instant, then: Instant) { now.duration_since(then); }",
        "use std::io::Write; fn f(out: &mut Vec<u8>) { writeln!(out, env!(\"CARGO_PKG_VERSION\")); }",
        "impl Stored { fn exists(&self) {} } fn f(stored: Stored) { stored.exists(); }",
        "fn f() { json!({kube: print != 1}); }",
    ] {
        assert_eq!(check(rules::purity, &[("plan.rs", code)]), NONE, "{code}");
    }
}

#[test]
fn each_boundary_is_held() {
    let crossings = |from: &str, to: &str| {
        let files = [(&*format!("{from}.rs"), &*format!("use crate::{to}::Thing;")), (&*format!("{to}.rs"), "")];
        check(rules::boundaries, &files)
    };
    let barred_to_cli = ["tools", "source", "cluster", "sandbox", "render", "resolve", "observe", "apply"];
    let barred = [
        ("render", "cluster"),
        ("resolve", "cluster"),
        ("cluster", "plan"),
        ("sandbox", "cluster"),
        ("apply", "render"),
    ];
    for (from, to) in barred.into_iter().chain(barred_to_cli.map(|to| ("cli", to))) {
        let found = crossings(from, to).concat();
        assert!(
            found.starts_with(&format!("src/{from}.rs:1: `{from}` may not name `{to}`: ")),
            "{from}, {to}: {found}"
        );
    }
    for (from, to) in [("cli", "workflow"), ("cli", "report"), ("cli", "plan"), ("observe", "cluster")] {
        assert_eq!(crossings(from, to), NONE);
    }
}

#[test]
fn a_re_export_does_not_carry_an_item_across_a_boundary() {
    let files = [
        ("cli.rs", "use crate::workflow::{Request, Settings};"),
        ("workflow.rs", "pub use crate::cluster::Options as Settings; pub struct Request;"),
        ("cluster.rs", "pub struct Options;"),
    ];
    let expected = ["src/cli.rs:1: `cli` may not name `cluster`: its I/O goes through `workflow` and `report`"];
    assert_eq!(check(rules::boundaries, &files), expected);
}

#[test]
fn printing_is_found_below_report() {
    for (code, what) in [
        ("fn f() { eprintln!(\"a\"); }", "eprintln!"),
        ("fn f() { tokio::select! { _ = g() => std::print!(\"a\") } }", "print!"),
        ("use std::io; fn f() { writeln!(io::stdout(), \"a\"); }", "std::io::stdout"),
        ("use indicatif::ProgressBar;", "indicatif"),
    ] {
        let files = [("workflow.rs", code), ("report.rs", code), ("cli.rs", code)];
        let expected = [format!("src/workflow.rs:1: `workflow` may not print, and names `{what}`")];
        assert_eq!(check(rules::printing, &files), expected);
    }
    let child = "fn f() { command.stdout(Stdio::null()); text(output.stderr); }";
    assert_eq!(check(rules::printing, &[("sandbox.rs", child)]), NONE);
}

#[test]
fn a_write_is_found_outside_apply() {
    let write = "pub struct Apply; pub fn create() {} impl super::Cluster { pub fn delete(&self, id: Id) {} }";
    let uses = |code| {
        let cluster = ("cluster/mod.rs", "pub mod write; pub use write::Apply; pub struct Cluster;");
        let sandbox = ("sandbox.rs", "fn f(own: Client) { own.delete(id); }");
        check(rules::writes, &[cluster, ("cluster/write.rs", write), ("apply.rs", code), ("observe.rs", code), sandbox])
    };
    for (code, what) in [
        ("use crate::cluster::write;", "write"),
        ("use crate::cluster::Apply;", "Apply"),
        ("use crate::cluster::*; fn f(_: Apply) {}", "Apply"),
        ("use crate::cluster; fn f() { cluster::write::create(); }", "create"),
        ("fn f(cluster: crate::cluster::Cluster) { cluster.delete(id); }", "delete"),
        ("fn f(cluster: crate::cluster::Cluster) { join!(cluster.delete(g(1, 2))); }", "delete"),
        ("use crate::cluster::Cluster; fn f() { Cluster::delete(cluster, id); }", "delete"),
    ] {
        let expected =
            format!("src/observe.rs:1: `observe` uses `{what}` of `cluster::write`, which is for `apply` alone");
        assert_eq!(uses(code), [expected]);
    }
    assert_eq!(uses("fn f(cluster: crate::cluster::Cluster) { cluster.get(id); list.delete(); }"), NONE);
}

#[test]
fn two_files_that_import_each_other_are_found_through_re_exports() {
    let files = [
        ("graph/mod.rs", "mod edge; mod select; pub use edge::Edge; pub use select::select;"),
        ("graph/edge.rs", "pub struct Edge;\nfn f() { super::select(); }"),
        ("graph/select.rs", "use crate::graph::Edge; pub fn select() {}"),
    ];
    let expected = "src/graph/edge.rs:2: imports `super::select`, while src/graph/select.rs:1 imports `crate::graph::Edge` from it";
    assert_eq!(check(rules::mutual_imports, &files), [expected]);
}

#[test]
fn a_parent_imports_its_child_only_by_using_what_is_in_it() {
    let with_parent = |code: &str| {
        let parent = format!("mod edge; pub use edge::{{Edge, link}}; pub struct Graph; {code}");
        let child = "use super::Graph; pub struct Edge; pub fn link() {}";
        check(rules::mutual_imports, &[("graph/mod.rs", &parent), ("graph/edge.rs", child)])
    };
    assert_eq!(with_parent(""), NONE);
    assert_eq!(with_parent("fn f(edge: u8, link: u8) -> u8 { edge + link }"), NONE);
    for (code, what) in [("fn f() { edge::link(); }", "edge::link"), ("fn f(_: Edge) {}", "Edge")] {
        let expected =
            format!("src/graph/edge.rs:1: imports `super::Graph`, while src/graph/mod.rs:1 imports `{what}` from it");
        assert_eq!(with_parent(code), [expected]);
    }
}
