//! Holds the source free of import cycles, so that each file can be read after those that it uses.

#![allow(clippy::unwrap_used)]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Attribute, Item, UseTree, Visibility, visit::Visit};

#[test]
fn no_module_depends_on_itself_through_others() {
    let mut modules = Modules::default();
    modules.read(&["crate".to_owned()], Path::new("src/lib.rs"));
    let graph = modules.graph();
    assert!(graph["crate::config::read"].contains("crate::config::keys"), "{graph:#?}");
    // This import goes through a re-export in `model`.
    assert!(graph["crate::config::error"].contains("crate::model::text"), "{graph:#?}");
    let cycles = cycles(&graph);
    assert!(cycles.is_empty(), "import cycles:\n{}", cycles.join("\n"));
}

#[test]
fn a_cycle_is_found_and_named() {
    let edges = [("a", "b"), ("b", "c"), ("c", "a"), ("d", "a")];
    let graph = edges.map(|(from, to)| (from.to_owned(), BTreeSet::from([to.to_owned()])));
    assert_eq!(cycles(&graph.into()), ["a -> b -> c -> a"]);
}

/// For each module, the modules that define what it names.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// A path such as `super::Report`, by its segments.
type Segments = Vec<String>;

fn cycles(graph: &Graph) -> Vec<String> {
    fn visit<'a>(
        graph: &'a Graph,
        trail: &mut Vec<&'a str>,
        seen: &mut BTreeSet<&'a str>,
        module: &'a str,
    ) -> Vec<String> {
        if let Some(start) = trail.iter().position(|earlier| *earlier == module) {
            return vec![format!("{} -> {module}", trail[start..].join(" -> "))];
        }
        if !seen.insert(module) {
            return Vec::new();
        }
        trail.push(module);
        let found = graph[module].iter().flat_map(|next| visit(graph, trail, seen, next)).collect();
        trail.pop();
        found
    }
    let mut seen = BTreeSet::new();
    graph.keys().flat_map(|module| visit(graph, &mut Vec::new(), &mut seen, module)).collect()
}

#[derive(Default)]
struct Modules(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    /// What `use` brings into scope, by the name that it has there.
    imports: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    public_types: BTreeSet<String>,
    /// Every path in its code, and every import that is not a re-export.
    paths: Vec<Segments>,
}

impl Modules {
    /// Reads a module and those below it, without their tests.
    fn read(&mut self, name: &[String], file: &Path) {
        let is_root = file.ends_with("mod.rs") || file.ends_with("lib.rs");
        let folder = if is_root { file.parent().unwrap().into() } else { file.with_extension("") };
        let mut module = Module::default();
        for item in syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items {
            match &item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Impl(block) if is_for_tests(&block.attrs) => {}
                Item::Mod(child) if child.content.is_none() => {
                    let own = child.ident.to_string();
                    let files = [format!("{own}.rs"), format!("{own}/mod.rs")];
                    let file = files.map(|it| folder.join(it)).into_iter().find(|it| it.exists());
                    self.read(&[name, &[own]].concat(), &file.unwrap());
                }
                Item::Use(import) => {
                    module.import(
                        Vec::new(),
                        &import.tree,
                        matches!(import.vis, Visibility::Inherited),
                    );
                }
                Item::Struct(syn::ItemStruct { ident, .. })
                | Item::Enum(syn::ItemEnum { ident, .. }) => {
                    module.public_types.insert(ident.to_string());
                    module.visit_item(&item);
                }
                _ => module.visit_item(&item),
            }
        }
        self.0.insert(name.to_vec(), module);
    }

    fn graph(&self) -> Graph {
        let edges = |(name, module): (&Segments, &Module)| {
            let used = module.paths.iter().filter_map(|path| self.definer(name, path));
            (name.join("::"), used.filter(|it| it != name).map(|it| it.join("::")).collect())
        };
        self.0.iter().map(edges).collect()
    }

    /// The module that defines the item at `path`. `None` if the path names a module.
    fn definer(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let (first, rest) = path.split_first()?;
        let (module, child) = (&self.0[from], [from, &path[..1]].concat());
        let in_glob = |glob: &&Segments| {
            let child = [from, &glob[glob.len() - 1..]].concat();
            self.0.get(&child).is_some_and(|it| it.public_types.contains(first))
        };
        match first.as_str() {
            "crate" => self.definer(&from[..1], rest),
            "super" => self.definer(&from[..from.len() - 1], rest),
            "self" => self.definer(from, rest),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.definer(&child, rest),
            _ => match (module.imports.get(first), module.globs.iter().find(in_glob)) {
                // `use tokio::time::{self}` and the like would lead back here for ever.
                (Some(full), _) if full[0] != *first || self.0.contains_key(&child) => {
                    self.definer(from, &[full, rest].concat())
                }
                (_, Some(glob)) => self.definer(from, &[glob, path].concat()),
                _ if self.0.contains_key(&child) => None,
                _ => Some(from.to_vec()),
            },
        }
    }
}

impl Module {
    fn import(&mut self, mut path: Segments, tree: &UseTree, is_private: bool) {
        let (name, local_name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(path, &step.tree, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.import(path.clone(), it, is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        let local_name = if local_name == "self" {
            path[path.len() - 1].clone()
        } else {
            local_name.to_string()
        };
        if is_private {
            self.paths.push(path.clone());
        }
        self.imports.insert(local_name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let is_test = |it: &Attribute| it.parse_args::<syn::Ident>().is_ok_and(|word| word == "test");
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg") && is_test(attribute))
}
