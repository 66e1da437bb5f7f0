//! `graph --format dot|mermaid|html`. The page's behaviour is tested in a browser, from tests/browser.

use serde_json::Value;

use crate::support::Workspace;
use crate::support::objects::{self, object};

fn draw(format: &str, objects: &[Value]) -> String {
    let workspace = Workspace::new();
    workspace.write("shop.yaml", objects::stream(objects));
    workspace.lockstep(&format!("graph -f shop.yaml --format {format}")).run().succeeds().stdout
}

fn with_odd_name() -> [Value; 2] {
    [objects::namespace("shop"), object("rbac.authorization.k8s.io/v1", "Role", "shop", "a\"]; <b>`c`&\\\n")]
}

#[test]
fn dot_keeps_a_name_inside_its_label() {
    let expected = r#"digraph lockstep {
  rankdir=LR;
  node [shape=box, style=rounded];
  subgraph cluster_0 {
    label="shop";
    n0 [label="Namespace/shop"];
    n1 [label="Role.rbac.authorization.k8s.io/shop/a\"]; <b>`c`&amp;\\ "];
  }
  n0 -> n1 [label="it lives in this Namespace", style=dashed, penwidth=3];
}
"#;
    assert_eq!(draw("dot", &with_odd_name()), expected);
}

#[test]
fn mermaid_keeps_a_name_inside_its_label() {
    let expected = r#"flowchart LR
  subgraph b0 ["shop"]
    n0["Namespace/shop"]
    n1["Role.rbac.authorization.k8s.io/shop/a#34;#93;#59; #60;b#62;#96;c#96;#38;#92;#10;"]
  end
  n0 -.->|"it lives in this Namespace"| n1
"#;
    assert_eq!(draw("mermaid", &with_odd_name()), expected);
}

#[test]
fn mermaid_sums_up_a_graph_that_it_could_not_draw() {
    let maps = (0..600).map(|number| objects::config_map("shop", &format!("map-{number}")));
    let text = draw("mermaid", &maps.chain([objects::namespace("shop")]).collect::<Vec<Value>>());
    assert!(text.contains("s2b0[\"shop, 600 objects\"]") && text.ends_with("  s1b0 --> s2b0\n"), "{text}");
}

#[test]
fn the_page_holds_no_markup_from_a_name_and_no_address() {
    let page = draw("html", &with_odd_name());
    assert!(page.contains("\\u003cb>") && !page.contains("<b>") && !page.contains("://"));
}
