//! The rules of `docs/architecture.md` on who may use whom.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{UseTree, visit::Visit};

use crate::programs::ROOT;

/// A module uses only those in earlier rows.
const LAYERS: [&[&str]; 15] = [
    &["api"],
    &["model"],
    &["index"],
    &["policy"],
    &["accounting"],
    &["publish"],
    &["view"],
    &["advice"],
    &["replay"],
    &["cluster", "metrics", "server"],
    &["board"],
    &["controller", "webhook", "plugin"],
    &["operator"],
    &["sandbox"],
    &["bin"],
];
/// The rows up to this one do no I/O, and never read the clock.
const LAST_PURE: &str = "replay";
const IMPURE: [&str; 10] = [
    "tokio",
    "kube::Client",
    "kube::Api",
    "std::fs",
    "std::net",
    "std::env",
    "Timestamp::now",
    "Instant::now",
    "SystemTime",
    "prometheus",
];

type ModulePath = Vec<String>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct Paths(Vec<ModulePath>);

impl Paths {
    fn flatten(&mut self, prefix: &[String], tree: &UseTree) {
        let longer = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.flatten(&longer(&path.ident), &path.tree),
            UseTree::Name(name) => self.0.push(longer(&name.ident)),
            UseTree::Rename(rename) => self.0.push(longer(&rename.ident)),
            UseTree::Glob(_) => self.0.push(prefix.to_vec()),
            UseTree::Group(group) => group
                .items
                .iter()
                .for_each(|tree| self.flatten(prefix, tree)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.flatten(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(
            path.segments
                .iter()
                .map(|part| part.ident.to_string())
                .collect(),
        );
        syn::visit::visit_path(self, path);
    }

    /// The arguments of most macros are expressions, or hold some between other tokens.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
        let paths = words.filter(|word| word.contains("::") && !word.starts_with(':'));
        self.0
            .extend(paths.map(|path| path.split("::").map(str::to_owned).collect()));
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        if call.method == "elapsed" {
            self.0.push(vec!["Instant".to_owned(), "now".to_owned()]);
        }
        syn::visit::visit_expr_method_call(self, call);
    }

    /// The `super` of `pub(super)` is no use of anything.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    /// The only inline modules are unit tests.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

struct Crate(BTreeMap<ModulePath, Paths>);

impl Crate {
    fn read() -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.read_folder(&Path::new(ROOT).join("src"), &[]);
        modules.0.remove(&["lib".to_owned()][..]);
        modules
    }

    fn read_folder(&mut self, folder: &Path, module: &[String]) {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let child = [module, &[name]].concat();
            if path.is_dir() {
                self.read_folder(&path, &child);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let module = child.strip_suffix(&["mod".to_owned()]).unwrap_or(&child);
                self.add(module, &fs::read_to_string(&path).unwrap());
            }
        }
    }

    fn add(&mut self, module: &[String], source: &str) {
        let paths = self.0.entry(module.to_vec()).or_default();
        paths.visit_file(&syn::parse_file(source).unwrap());
    }

    /// The module that defines what `path` names in `module`, following re-exports. `None` for
    /// what is outside the crate.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let mut target = module.to_vec();
        for (index, part) in path.iter().enumerate() {
            let child = [&target, std::slice::from_ref(part)].concat();
            match &**part {
                "crate" => target.clear(),
                "super" => drop(target.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => target = child,
                _ if index == 0 => return None,
                _ => {
                    let mut exports = self.0.get(&target)?.0.iter();
                    let export =
                        exports.find(|other| other.last() == Some(part) && other.len() > 1);
                    let origin = export
                        .filter(|_| target != module)
                        .and_then(|export| self.resolve(&target, export));
                    return origin.or(Some(target));
                }
            }
        }
        Some(target)
    }

    fn uses(&self) -> impl Iterator<Item = (&ModulePath, ModulePath)> {
        self.0.iter().flat_map(move |(module, paths)| {
            (paths.0.iter()).filter_map(move |path| Some((module, self.resolve(module, path)?)))
        })
    }

    /// Modules that use each other, directly or not. What a module takes from its parent is left
    /// out, and a folder counts as one module for those outside it.
    fn in_circles(&self) -> BTreeSet<String> {
        let mut edges = BTreeSet::new();
        for (from, to) in self.uses() {
            if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                edges.insert((from[..=fork].join("::"), to[..=fork].join("::")));
            }
        }
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
            let before = edges.len();
            edges.retain(|(from, to)| used.contains(from) && users.contains(to));
            if edges.len() == before {
                return edges
                    .iter()
                    .map(|(from, to)| format!("{from} uses {to}"))
                    .collect();
            }
        }
    }
}

fn row(layer: &str) -> usize {
    let row = LAYERS.iter().position(|row| row.contains(&layer));
    row.unwrap_or_else(|| panic!("give {layer} a row, here and in docs/architecture.md"))
}

#[test]
fn a_module_uses_only_earlier_layers() {
    let modules = Crate::read();
    assert!(modules.uses().count() > 500);
    for (from, to) in modules.uses() {
        assert!(
            from[0] == to[0] || row(&to[0]) < row(&from[0]),
            "{from:?} uses {to:?}"
        );
    }
}

#[test]
fn no_modules_use_each_other() {
    assert_eq!(Crate::read().in_circles(), BTreeSet::new());
}

#[test]
fn a_circle_is_found_even_through_a_re_export() {
    let mut modules = Crate(BTreeMap::new());
    for (module, source) in [
        ("top", "pub use a::A;"),
        ("top a", "use super::b::B;"),
        ("top b", "fn f(_: crate::top::A) {}"),
        ("top c", "use super::A;"),
    ] {
        modules.add(
            &module.split(' ').map(str::to_owned).collect::<Vec<_>>(),
            source,
        );
    }
    assert_eq!(
        Vec::from_iter(modules.in_circles()),
        ["top::a uses top::b", "top::b uses top::a"]
    );
}

#[test]
fn the_pure_layers_do_no_io_and_never_read_the_clock() {
    for (module, paths) in &Crate::read().0 {
        for path in paths.0.iter().filter(|_| row(&module[0]) <= row(LAST_PURE)) {
            let path = format!("::{}::", path.join("::"));
            let is_impure = |name| path.contains(&format!("::{name}::"));
            assert!(!IMPURE.into_iter().any(is_impure), "{module:?} uses {path}");
        }
    }
}
