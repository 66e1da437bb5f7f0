//! What each module defines and names, as it is written. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, ImplItem, Item, UseTree, Visibility};

/// A module's path below `crate`, or a path as it is written.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub file: String,
    /// The items that it defines, modules aside.
    pub items: BTreeSet<String>,
    /// Each `use` under the name that it brings in, which is `*` for a glob. One within a function counts as well.
    pub imports: Vec<(String, Segments)>,
    /// Every name that some pattern binds.
    pub variables: BTreeSet<String>,
    pub mentions: Vec<Mention>,
    pub methods: Vec<Method>,
    pub calls: Vec<Call>,
    pub async_lines: Vec<usize>,
}

pub struct Mention {
    pub path: Segments,
    pub line: usize,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Use,
    Reexport,
    /// In an expression, a type, a pattern or an attribute.
    Code,
    Macro,
}

/// A method that an `impl` block defines.
pub struct Method {
    pub owner: String,
    pub name: String,
    /// Without `self`.
    pub arguments: usize,
}

pub struct Call {
    pub method: String,
    pub arguments: usize,
    pub line: usize,
}

/// Every module that `main.rs` leads to. `read` gives a file's text by its path below `src`.
pub fn modules(read: &dyn Fn(&str) -> Option<String>) -> BTreeMap<Segments, Module> {
    let mut parser = Parser { read, modules: BTreeMap::new(), current: Vec::new() };
    parser.file(&["main.rs".into()]);
    parser.modules
}

struct Parser<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    modules: BTreeMap<Segments, Module>,
    current: Segments,
}

impl Parser<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    fn file(&mut self, candidates: &[String]) {
        let found = candidates.iter().find_map(|file| Some((file, (self.read)(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("there is no {}", candidates.join(" or ")));
        let syntax = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.module().file = format!("src/{file}");
        self.visit_file(&syntax);
    }

    fn use_tree(&mut self, tree: &UseTree, prefix: &[String], form: Form) {
        let below = |ident: &Ident| [prefix, &[ident.to_string()]].concat();
        let whole = |ident: &Ident| if ident == "self" { prefix.to_vec() } else { below(ident) };
        let (name, path, line) = match tree {
            UseTree::Path(step) => return self.use_tree(&step.tree, &below(&step.ident), form),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.use_tree(tree, prefix, form)),
            UseTree::Name(leaf) => (whole(&leaf.ident).pop().unwrap(), whole(&leaf.ident), line(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), whole(&leaf.ident), line(&leaf.ident)),
            UseTree::Glob(glob) => ("*".into(), prefix.to_vec(), glob.star_token.spans[0].start().line),
        };
        self.module().imports.push((name, path.clone()));
        self.module().mentions.push(Mention { path, line, form });
    }

    fn mention(&mut self, path: &syn::Path, form: Form) {
        let line = line(&path.segments[0].ident);
        let path = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        self.module().mentions.push(Mention { path, line, form });
    }

    /// The arguments of a macro or an attribute have no grammar, so paths and calls are picked out of their tokens.
    fn tokens(&mut self, stream: TokenStream) {
        let tokens = Vec::from_iter(stream);
        let is = |at: usize, sign| matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.as_char() == sign);
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let follows_dot = at > 0 && is(at - 1, '.') && !(at > 1 && is(at - 2, '.'));
            match (token, tokens.get(at + 1)) {
                (TokenTree::Group(group), _) => self.tokens(group.stream()),
                (TokenTree::Ident(word), _) if word == "async" => self.module().async_lines.push(line(word)),
                (TokenTree::Ident(word), Some(TokenTree::Group(group)))
                    if follows_dot && group.delimiter() == Delimiter::Parenthesis =>
                {
                    let arguments = count_arguments(group.stream());
                    self.module().calls.push(Call { method: word.to_string(), arguments, line: line(word) });
                }
                (TokenTree::Ident(first), _) if !follows_dot => {
                    let mut path = vec![first.to_string()];
                    while let (true, Some(TokenTree::Ident(next))) =
                        (is(at + 1, ':') && is(at + 2, ':'), tokens.get(at + 3))
                    {
                        path.push(next.to_string());
                        at += 3;
                    }
                    let form = if is(at + 1, '!') && !is(at + 2, '=') { Form::Macro } else { Form::Code };
                    self.module().mentions.push(Mention { path, line: line(first), form });
                }
                _ => {}
            }
            at += 1;
        }
    }
}

impl Visit<'_> for Parser<'_> {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name) = match item {
            Item::Const(item) => (&item.attrs, Some(&item.ident)),
            Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            Item::Impl(item) => (&item.attrs, None),
            Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
            Item::Mod(item) => (&item.attrs, None),
            Item::Static(item) => (&item.attrs, Some(&item.ident)),
            Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            Item::Type(item) => (&item.attrs, Some(&item.ident)),
            Item::Use(item) => (&item.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if !is_for_tests(attributes) {
            self.module().items.extend(name.map(Ident::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let outer_file = self.module().file.clone();
        self.current.push(item.ident.to_string());
        if let Some((_, items)) = &item.content {
            self.module().file = outer_file;
            items.iter().for_each(|item| self.visit_item(item));
        } else {
            let stem = self.current.join("/");
            self.file(&[format!("{stem}.rs"), format!("{stem}/mod.rs")]);
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let form = if matches!(item.vis, Visibility::Inherited) { Form::Use } else { Form::Reexport };
        self.use_tree(&item.tree, &[], form);
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        for item in &block.items {
            if let (ImplItem::Fn(method), syn::Type::Path(owner)) = (item, &*block.self_ty)
                && method.sig.receiver().is_some()
                && !is_for_tests(&method.attrs)
            {
                self.module().methods.push(Method {
                    owner: owner.path.segments.last().unwrap().ident.to_string(),
                    name: method.sig.ident.to_string(),
                    arguments: method.sig.inputs.len() - 1,
                });
            }
        }
        visit::visit_item_impl(self, block);
    }

    fn visit_impl_item_fn(&mut self, method: &syn::ImplItemFn) {
        if !is_for_tests(&method.attrs) {
            visit::visit_impl_item_fn(self, method);
        }
    }

    /// `pub(in crate::plan)` names a module and takes nothing from it.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mention(path, Form::Code);
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.mention(&call.path, Form::Macro);
        self.tokens(call.tokens.clone());
    }

    fn visit_meta_list(&mut self, list: &syn::MetaList) {
        self.tokens(list.tokens.clone());
    }

    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.module().variables.insert(pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let (method, arguments) = (call.method.to_string(), call.args.len());
        self.module().calls.push(Call { method, arguments, line: line(&call.method) });
        visit::visit_expr_method_call(self, call);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.module().async_lines.extend(signature.asyncness.iter().map(|word| word.span.start().line));
        visit::visit_signature(self, signature);
    }

    fn visit_expr_async(&mut self, block: &syn::ExprAsync) {
        self.module().async_lines.push(block.async_token.span.start().line);
        visit::visit_expr_async(self, block);
    }

    fn visit_expr_closure(&mut self, closure: &syn::ExprClosure) {
        self.module().async_lines.extend(closure.asyncness.iter().map(|word| word.span.start().line));
        visit::visit_expr_closure(self, closure);
    }
}

fn line(ident: &Ident) -> usize {
    ident.span().start().line
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let is_test = |attribute: &Attribute| attribute.parse_args::<Ident>().is_ok_and(|word| word == "test");
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg") && is_test(attribute))
}

fn count_arguments(stream: TokenStream) -> usize {
    let tokens = Vec::from_iter(stream);
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    tokens.split(is_comma).filter(|argument| !argument.is_empty()).count()
}
