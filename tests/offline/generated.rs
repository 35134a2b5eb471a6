//! Generated files equal their sources. `CONDO_REGENERATE=1 cargo test generated` rewrites them.

use std::{env, fs, path::Path};

use kube_condo::api;

use crate::{chart, reference};

fn assert_current(path: &str, wanted: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("CONDO_REGENERATE").is_some()
        && fs::read_to_string(&file).ok().as_deref() != Some(wanted)
    {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, wanted).unwrap();
    }
    assert!(
        fs::read_to_string(&file).is_ok_and(|found| found == wanted),
        "{path} is out of date; run: CONDO_REGENERATE=1 cargo test generated"
    );
}

fn assert_crds_current() {
    for (plural, crd) in api::definitions() {
        let yaml = serde_saphyr::to_string(&crd).unwrap();
        let text = format!("# Generated from src/api. Do not edit.\n{yaml}");
        assert_current(&format!("crds/{plural}.yaml"), &text);
        assert_current(&format!("charts/condo/files/crds/{plural}.yaml"), &text);
    }
}

#[test]
fn the_crds_match_the_types_and_the_kustomize_install_matches_the_chart() {
    assert_crds_current();
    let rendered = chart::render("4", "--no-hooks");
    let lines: Vec<_> = rendered
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    assert_current(
        "config/default/condo.yaml",
        &format!(
            "# Generated from charts/condo. Do not edit.\n{}\n",
            lines.join("\n")
        ),
    );
}

#[test]
fn the_reference_pages_match_their_sources() {
    let pages = [
        ("api", reference::api()),
        ("values", reference::values()),
        ("metrics", reference::metrics()),
        ("commands", reference::commands()),
    ];
    for (name, page) in pages {
        assert_current(
            &format!("docs/reference/{name}.md"),
            &format!("<!-- Generated. Do not edit. -->\n{page}"),
        );
    }
}
