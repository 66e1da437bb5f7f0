//! Which field each line of lockstep's own YAML is in, so that a hunk deep in a CRD can say where it is.

struct Node<'a> {
    parent: Option<usize>,
    column: usize,
    label: Label<'a>,
}

#[derive(Clone, Copy)]
enum Label<'a> {
    Key(&'a str),
    Item(usize),
}

pub struct Outline<'a> {
    nodes: Vec<Node<'a>>,
    /// For each line, the node that holds it.
    holders: Vec<Option<usize>>,
}

impl<'a> Outline<'a> {
    pub fn of(yaml: &'a str) -> Self {
        let mut outline = Self { nodes: Vec::new(), holders: Vec::new() };
        let mut open = None;
        // The column of the key whose block of text is being read.
        let mut block = None;
        for line in yaml.lines() {
            let mut rest = line.trim_start_matches(' ');
            if block.is_some_and(|column| rest.is_empty() || line.len() - rest.len() > column) {
                outline.holders.push(open);
                continue;
            }
            let mut column = line.len() - rest.len();
            let mut item: usize = 0;
            // A list's dashes stand in the column of its key.
            let is_item = rest.starts_with("- ");
            while let Some(node) = open.map(|node| &outline.nodes[node]) {
                match node.label {
                    _ if node.column < column => break,
                    Label::Key(_) if node.column == column && is_item => break,
                    Label::Item(earlier) if node.column == column => item = earlier + 1,
                    _ => {}
                }
                open = node.parent;
            }
            while let Some(inner) = rest.strip_prefix("- ") {
                open = outline.add(open, column, Label::Item(std::mem::take(&mut item)));
                (rest, column) = (inner, column + 2);
            }
            outline.holders.push(open);
            let key = [":", ": |", ": |-"].into_iter().find_map(|end| rest.strip_suffix(end));
            if let Some(key) = key {
                open = outline.add(open, column, Label::Key(key));
            }
            let starts_block = rest.ends_with(['|', '-']) && (key.is_some() || matches!(rest, "|" | "|-"));
            block = open.filter(|_| starts_block).map(|node| outline.nodes[node].column);
        }
        outline
    }

    fn add(&mut self, parent: Option<usize>, column: usize, label: Label<'a>) -> Option<usize> {
        self.nodes.push(Node { parent, column, label });
        Some(self.nodes.len() - 1)
    }

    /// The field that holds a line, such as `spec.containers[0]`. Empty at the top.
    pub fn above(&self, line: usize) -> String {
        let first = self.holders.get(line).copied().flatten();
        let mut steps: Vec<String> = std::iter::successors(first, |node| self.nodes[*node].parent)
            .map(|node| match self.nodes[node].label {
                Label::Key(key) => format!(".{key}"),
                Label::Item(at) => format!("[{at}]"),
            })
            .collect();
        steps.reverse();
        steps.concat().trim_start_matches('.').into()
    }
}
