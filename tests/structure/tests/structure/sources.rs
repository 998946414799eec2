//! Which file of a crate names an item of which other file.
//!
//! A name is followed through imports, globs and re-exports to the file that defines it. The text
//! of macros counts, where they are defined and where they are called. Tests do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree};

/// A path from the crate's root, such as `["ops", "pool"]`.
pub type Name = Vec<String>;

/// For each pair of a module and another that it uses, one of the items.
pub type Edges = BTreeMap<(Name, Name), String>;

#[derive(Default)]
struct Module {
    /// Its items, and whether each is private.
    defined: BTreeMap<String, bool>,
    imports: BTreeMap<String, Vec<Name>>,
    globs: Vec<Name>,
    /// The paths in its code, and its private imports.
    mentions: BTreeSet<Name>,
}

#[derive(Default)]
pub struct Crate {
    modules: BTreeMap<Name, Module>,
    /// Where a macro of each name is defined.
    macros: BTreeMap<String, Vec<Name>>,
    /// The items of each file, as tokens.
    pub code: BTreeMap<PathBuf, TokenStream>,
}

enum Target {
    Module(Name),
    ItemOf(Name),
}

/// For one name in the module `from`. Globs may lead in a circle.
struct Search<'a> {
    from: &'a Name,
    seen: BTreeSet<(Name, String)>,
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut all = Self::default();
        all.add_file(root, root.parent().unwrap(), &[]);
        all
    }

    fn add_file(&mut self, file: &Path, folder: &Path, name: &[String]) {
        let text = std::fs::read_to_string(file).unwrap_or_else(|_| panic!("cannot read {file:?}"));
        self.add_items(syn::parse_file(&text).unwrap().items, file, folder, name);
    }

    fn add_items(&mut self, items: Vec<Item>, file: &Path, folder: &Path, name: &[String]) {
        self.modules.entry(name.to_vec()).or_default();
        for item in items.into_iter().filter(|item| !is_test(item)) {
            let Item::Mod(child) = item else {
                item.to_tokens(self.code.entry(file.to_owned()).or_default());
                self.add_item(&item, name);
                continue;
            };
            let (stem, path) = (child.ident.to_string(), explicit_path(&child.attrs));
            let (name, inner) = ([name, std::slice::from_ref(&stem)].concat(), folder.join(&stem));
            let own_file = match path {
                Some(path) => file.with_file_name(path),
                None if inner.join("mod.rs").exists() => inner.join("mod.rs"),
                None => inner.with_extension("rs"),
            };
            match child.content {
                Some((_, items)) => self.add_items(items, file, &inner, &name),
                None => self.add_file(&own_file, &inner, &name),
            }
        }
    }

    fn add_item(&mut self, item: &Item, name: &[String]) {
        let module = self.modules.get_mut(name).unwrap();
        let defined = match item {
            Item::Use(import) => {
                let is_private = matches!(import.vis, syn::Visibility::Inherited);
                return module.add_import(&import.tree, vec![], is_private);
            }
            Item::Const(syn::ItemConst { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
            | Item::Static(syn::ItemStatic { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Type(syn::ItemType { ident, .. }) => Some(ident),
            Item::Macro(syn::ItemMacro { ident: Some(ident), .. }) => {
                self.macros.entry(format!("{ident}!")).or_default().push(name.to_vec());
                None
            }
            Item::Macro(call) => {
                module.defined.extend(
                    generated(call.mac.tokens.clone()).into_iter().map(|word| (word, false)),
                );
                None
            }
            _ => None,
        };
        let words =
            Vec::from_iter(item.to_token_stream().into_iter().map(|token| token.to_string()));
        let is_private = !words.iter().any(|word| word == "pub");
        module.defined.extend(defined.map(|ident| (ident.to_string(), is_private)));
        module.mentions.extend(paths(item.to_token_stream()));
    }

    pub fn edges(&self) -> Edges {
        let mut edges = Edges::new();
        for (name, module) in &self.modules {
            for path in &module.mentions {
                let shared =
                    |owner: &&Name| owner.iter().zip(name).take_while(|(a, b)| a == b).count();
                let nearest = self.macros.get(&path[0]).into_iter().flatten().max_by_key(shared);
                let target = nearest.cloned().map(Target::ItemOf).or_else(|| {
                    self.follow(name, path, &mut Search { from: name, seen: BTreeSet::new() })
                });
                if let Some(Target::ItemOf(owner)) = target
                    && owner != *name
                {
                    edges.entry((name.clone(), owner)).or_insert_with(|| path.join("::"));
                }
            }
        }
        edges
    }

    /// What `path` means inside the module `from`, if that is of this crate.
    fn follow(&self, from: &Name, path: &[String], search: &mut Search) -> Option<Target> {
        let mut module = from.clone();
        for (position, word) in path.iter().enumerate() {
            module = match word.as_str() {
                "crate" => vec![],
                "self" => module,
                "super" => module.split_last()?.1.to_vec(),
                _ => match self.find(&module, word, position + 1 == path.len(), search)? {
                    Target::Module(next) => next,
                    item => return Some(item),
                },
            };
        }
        Some(Target::Module(module))
    }

    /// A function may share its name with a module, so it matters whether the word ends a path.
    fn find(&self, name: &Name, word: &str, is_last: bool, search: &mut Search) -> Option<Target> {
        let module = self.modules.get(name)?;
        let child = Some([name, &[word.to_owned()][..]].concat());
        let child = child.filter(|child| self.modules.contains_key(child)).map(Target::Module);
        if !is_last && child.is_some() {
            return child;
        }
        if module
            .defined
            .get(word)
            .is_some_and(|&is_private| !is_private || search.from.starts_with(name))
        {
            return Some(Target::ItemOf(name.clone()));
        }
        if !search.seen.insert((name.clone(), word.to_owned())) {
            return None;
        }
        if let Some(paths) = module.imports.get(word) {
            return paths.iter().find_map(|path| self.follow(name, path, search));
        }
        let globbed = |glob: &Name| match self.follow_glob(name, glob)? {
            Target::Module(source) => self.find(&source, word, is_last, search),
            Target::ItemOf(_) => None,
        };
        module.globs.iter().find_map(globbed).or(child)
    }

    fn follow_glob(&self, from: &Name, glob: &Name) -> Option<Target> {
        let starts_here = ["crate", "self", "super"].contains(&glob[0].as_str())
            || self.modules.contains_key(&[from, &glob[..1]].concat());
        let path = [glob, &["self".to_owned()][..]].concat();
        starts_here
            .then(|| self.follow(from, &path, &mut Search { from, seen: BTreeSet::new() }))?
    }
}

impl Module {
    fn add_import(&mut self, tree: &UseTree, mut path: Name, is_private: bool) {
        let (ident, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_import(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.add_import(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        let alias = if alias == "self" { path[path.len() - 1].clone() } else { alias.to_string() };
        path.push(ident.to_string());
        self.mentions.extend(is_private.then(|| path.clone()));
        self.imports.entry(alias).or_default().push(path);
    }
}

fn is_test(item: &Item) -> bool {
    let Item::Mod(module) = item else { return false };
    let text = |attribute: &syn::Attribute| attribute.meta.to_token_stream().to_string();
    module.attrs.iter().map(text).any(|text| text == "cfg (test)" || text.contains("all (test"))
}

fn explicit_path(attributes: &[syn::Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    let value = attribute.meta.require_name_value().ok()?.value.to_token_stream();
    Some(syn::parse2::<syn::LitStr>(value).ok()?.value())
}

/// The paths that may name an item: those of several words, of a capitalised one, or of one that is
/// called. A macro has its `!`.
fn paths(tokens: TokenStream) -> Vec<Name> {
    let tokens = Vec::from_iter(tokens);
    let is = |at: usize, wanted: char| matches!(tokens.get(at), Some(TokenTree::Punct(mark)) if mark.as_char() == wanted);
    let is_group = |at: usize| matches!(tokens.get(at), Some(TokenTree::Group(_)));
    let (mut found, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        let (start, mut path) = (at, Name::new());
        match &tokens[at] {
            TokenTree::Ident(word) if word == "pub" => at += usize::from(is_group(at + 1)),
            TokenTree::Group(group) => found.extend(paths(group.stream())),
            TokenTree::Ident(word) => path.push(word.to_string()),
            _ => {}
        }
        while is(at + 1, ':')
            && is(at + 2, ':')
            && let Some(TokenTree::Ident(word)) = tokens.get(at + 3)
        {
            path.push(word.to_string());
            at += 3;
        }
        at += 1;
        let Some(first) = path.first_mut() else { continue };
        let before = |distance| start.wrapping_sub(distance);
        let is_method = is(before(1), '.') && !is(before(2), '.')
            || tokens.get(before(1)).is_some_and(|word| word.to_string() == "fn");
        let is_capitalised = first.starts_with(char::is_uppercase);
        let is_called = is_group(at) || is(at, ':');
        let is_macro = is(at, '!') && !is(at + 1, '=');
        first.extend(is_macro.then_some('!'));
        let is_field = is(at, ':') && !is(at + 1, ':') && !is_capitalised;
        if !is_method && (path.len() > 1 || is_capitalised || is_macro || is_called && !is_field) {
            found.push(path);
        }
    }
    found
}

/// The names that a macro among the items may define: `struct Name`, `name: …` and `name(Name …)`.
fn generated(tokens: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(tokens);
    let named = |pair: &[TokenTree]| match pair {
        [TokenTree::Ident(kind), name] if kind == "struct" || kind == "enum" => {
            vec![name.to_string()]
        }
        [TokenTree::Ident(name), TokenTree::Punct(mark)] if mark.as_char() == ':' => {
            vec![name.to_string()]
        }
        [TokenTree::Ident(name), TokenTree::Group(inner)]
            if inner.delimiter() == Delimiter::Parenthesis =>
        {
            let first = inner.stream().into_iter().take(1).map(|token| token.to_string());
            first.chain([name.to_string()]).collect()
        }
        _ => vec![],
    };
    tokens.windows(2).flat_map(named).collect()
}
