//! The manual's links.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

use crate::programs::ROOT;

fn pages(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| pages(&entry.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|ending| ending == "md") => vec![path.to_owned()],
        Err(_) => Vec::new(),
    }
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    text.lines()
        .filter_map(|line| line.strip_prefix('#'))
        .any(|heading| {
            let mut slug = heading.trim_start_matches(['#', ' ']).replace(' ', "-");
            slug.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            slug == anchor
        })
}

#[test]
fn every_link_leads_somewhere() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let (mut count, mut broken) = (0, Vec::new());
    for page in ["README.md", "docs"]
        .iter()
        .flat_map(|name| pages(&Path::new(ROOT).join(name)))
    {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let has_anchor = || (found.get(2)).is_none_or(|at| has_heading(&target, at.as_str()));
            if !target.exists() || !has_anchor() {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            count += 1;
        }
    }
    assert!(count > 100 && broken.is_empty(), "{broken:#?}");
}
