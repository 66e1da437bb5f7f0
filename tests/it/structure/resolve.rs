//! Where a written path leads, through any number of imports and re-exports.

use std::collections::BTreeMap;

use super::parse::{self, Form, Mention, Module, Segments};

pub struct Crate {
    pub modules: BTreeMap<Segments, Module>,
}

#[derive(Clone)]
pub enum Target {
    Module(Segments),
    /// An item, by the module that defines it, with its name and what follows that in the path.
    Item(Segments, Segments),
    /// The whole path of something in another crate, or in the prelude.
    External(Segments),
}

#[derive(Clone)]
pub struct Resolved {
    pub target: Target,
    /// Each module on the way, such as one that re-exports the target.
    pub through: Vec<Segments>,
}

/// The imports that are being followed, each as its module and its position there. None may lead to itself.
type Following<'a> = [(&'a Segments, usize)];

impl Crate {
    pub fn read(read: &dyn Fn(&str) -> Option<String>) -> Self {
        Self { modules: parse::modules(read) }
    }

    /// There may be several answers, since a function can share its name with a module.
    pub fn resolve(&self, module: &Segments, mention: &Mention) -> Vec<Resolved> {
        let is_variable = matches!(&mention.path[..], [name] if self.modules[module].variables.contains(name));
        if is_variable && mention.form == Form::Code {
            return Vec::new();
        }
        let mut found = self.path(module, &mention.path, &[]);
        if matches!(mention.form, Form::Code | Form::Macro) {
            found.retain(|resolved| !matches!(resolved.target, Target::Module(_)));
        }
        found
    }

    fn path(&self, module: &Segments, path: &[String], following: &Following<'_>) -> Vec<Resolved> {
        let only = |target| vec![Resolved { target, through: Vec::new() }];
        let mut found = match path[0].as_str() {
            "crate" => only(Target::Module(Vec::new())),
            first => self.member(module, first, following),
        };
        if found.is_empty() {
            return only(Target::External(path.to_vec()));
        }
        for name in &path[1..] {
            let is_module = |resolved: &Resolved| matches!(resolved.target, Target::Module(_));
            if found.iter().any(is_module) {
                found.retain(is_module);
            }
            found = found.into_iter().flat_map(|resolved| self.step(resolved, name, following)).collect();
        }
        found
    }

    fn step(&self, mut from: Resolved, name: &str, following: &Following<'_>) -> Vec<Resolved> {
        match &mut from.target {
            Target::Item(_, path) | Target::External(path) => {
                path.push(name.into());
                vec![from]
            }
            Target::Module(module) => {
                let mut members = self.member(module, name, following);
                // A macro may have defined it.
                if members.is_empty() {
                    let target = Target::Item(module.clone(), vec![name.into()]);
                    members.push(Resolved { target, through: Vec::new() });
                }
                from.through.push(module.clone());
                members.iter_mut().for_each(|member| member.through.extend_from_slice(&from.through));
                members
            }
        }
    }

    /// What one name stands for within a module.
    fn member(&self, module: &Segments, name: &str, following: &Following<'_>) -> Vec<Resolved> {
        let inner = match name {
            "self" => module.clone(),
            "super" => module[..module.len() - 1].to_vec(),
            _ => [&module[..], &[name.into()]].concat(),
        };
        let own = [
            self.modules.contains_key(&inner).then_some(Target::Module(inner)),
            self.modules[module].items.contains(name).then(|| Target::Item(module.clone(), vec![name.into()])),
        ];
        let mut found =
            Vec::from_iter(own.into_iter().flatten().map(|target| Resolved { target, through: Vec::new() }));
        let imports = |wanted: &str| {
            let all = self.modules[module].imports.iter().enumerate();
            let open = all.filter(|(position, (name, _))| name == wanted && !following.contains(&(module, *position)));
            Vec::from_iter(open.map(|(position, (_, path))| (path, [following, &[(module, position)]].concat())))
        };
        for (path, following) in imports(name) {
            found.extend(self.path(module, path, &following));
        }
        for (path, following) in if found.is_empty() { imports("*") } else { Vec::new() } {
            for glob in self.path(module, path, &following) {
                if let Target::Module(source) = &glob.target {
                    found.extend(self.member(source, name, &following));
                }
            }
        }
        found
    }
}
