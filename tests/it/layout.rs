//! The modules of the search and of runs use each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A module's path from the root of the crate.
type Module = Vec<String>;

const FOLDERS: [&str; 5] = ["watch", "plan", "search", "plot", "run"];

/// Each module below `folder`, with its code up to its tests.
fn read_modules(folder: PathBuf, module: &Module, all: &mut BTreeMap<Module, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let inner = [&module[..], &[name.to_owned()]].concat();
        if name != "tests" && path.is_dir() {
            read_modules(path, &inner, all);
        } else if name != "tests" {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
            all.insert(if name == "mod" { module.clone() } else { inner }, code);
        }
    }
}

/// The whole path of each name that `module` imports. No list of names here has another inside it.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let items = code.split(';').filter_map(|item| {
        let starts = ["\nuse ", "\npub use ", "\npub(crate) use "];
        starts.iter().find_map(|start| Some(item.split_once(start)?.1))
    });
    let paths = items.flat_map(|item| {
        let (stem, names) = item.trim_end_matches('}').split_once('{').unwrap_or(("", item));
        names.split(',').map(move |name| format!("{stem}{}", name.trim()))
    });
    let resolve = |path: String| {
        path.split("::").fold(module.clone(), |mut whole, part| {
            match part {
                "crate" => whole.clear(),
                "super" => drop(whole.pop()),
                "self" => {}
                name => whole.push(name.to_owned()),
            }
            whole
        })
    };
    paths.map(resolve).collect()
}

/// The modules that are left once all that import none of the others are taken away, again and again.
fn tangled(mut edges: BTreeSet<(Module, Module)>) -> BTreeSet<(Module, Module)> {
    loop {
        let (users, before) = (BTreeSet::from_iter(edges.iter().map(|e| e.0.clone())), edges.len());
        edges.retain(|(user, used)| user != used && users.contains(used));
        if edges.len() == before {
            return edges;
        }
    }
}

#[test]
fn no_files_and_no_folders_import_each_other() {
    let (source, mut modules) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), BTreeMap::new());
    for folder in FOLDERS {
        read_modules(source.join(folder), &vec![folder.to_owned()], &mut modules);
    }
    let (mut of_files, mut of_folders) = (BTreeSet::new(), BTreeSet::new());
    for (user, code) in &modules {
        for path in imports(user, code) {
            let homes = modules.keys().filter(|module| path.starts_with(module));
            // What is no module's, such as `std::fmt`, lands in the importer itself.
            let Some(used) = homes.max_by_key(|module| module.len()) else { continue };
            of_files.insert((user.clone(), used.clone()));
            if let Some(depth) = user.iter().zip(used).position(|(a, b)| a != b) {
                of_folders.insert((user[..=depth].to_vec(), used[..=depth].to_vec()));
            }
        }
    }
    let [walk, goal] = ["walk", "goal"].map(|name| vec!["search".to_owned(), name.to_owned()]);
    assert!(of_folders.contains(&(walk.clone(), goal.clone())));
    assert_eq!(
        [tangled(of_files), tangled(of_folders.clone())],
        [BTreeSet::new(), BTreeSet::new()]
    );
    of_folders.insert((goal, walk));
    assert!(!tangled(of_folders).is_empty());
}
