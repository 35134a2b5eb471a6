//! Generated files equal their sources. `CONDO_REGENERATE=1 cargo test generated` rewrites them.

use std::{env, fs, path::Path};

use kube_condo::api;

fn assert_current(path: &str, wanted: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("CONDO_REGENERATE").is_some() {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, wanted).unwrap();
    }
    assert!(
        fs::read_to_string(&file).is_ok_and(|found| found == wanted),
        "{path} is out of date; run: CONDO_REGENERATE=1 cargo test generated"
    );
}

#[test]
fn crds_match_the_types() {
    for (plural, crd) in api::definitions() {
        let yaml = serde_saphyr::to_string(&crd).unwrap();
        let text = format!("# Generated from src/api. Do not edit.\n{yaml}");
        assert_current(&format!("crds/{plural}.yaml"), &text);
        assert_current(&format!("charts/condo/files/crds/{plural}.yaml"), &text);
    }
}
