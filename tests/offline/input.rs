//! Files as people really save them.

use std::{fs, path::Path};

use kube_condo::plugin::input::Reader;
use serde_json::{Value, json};

use crate::{chart, programs::*};

const POOL: &str = "\
apiVersion: kubecondo.io/v1alpha1
kind: DedicatedNodePool
metadata:
  name: gpus
spec:
  effect: NoExecute
";

const POD: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  tolerations:
    - key: gpu
      effect: NoSchedule
  containers:
    - name: main
      resources: {limits: {memory: 4Gi}}
";

fn read(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let documents = Reader::new("lab")
        .parse(Path::new("f.yaml"), bytes, true)
        .map_err(|error| error.to_string())?;
    Ok(documents
        .into_iter()
        .map(|document| document.value)
        .collect())
}

#[test]
fn every_way_of_saving_gives_the_same_objects() {
    let plain = format!("{POOL}---\n{POD}");
    let expected = read(plain.as_bytes()).unwrap();
    assert_eq!(
        expected[0]["metadata"],
        json!({"name": "gpus", "namespace": "lab"})
    );
    let list = json!({"apiVersion": "v1", "kind": "List", "metadata": {}, "items": expected});
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: s}\nspec: {whatever: “x”}\n";
    let script = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  a: |\n    b\n    \u{A0}c\n";
    let beta = "apiVersion: resource.k8s.io/v1beta1\nkind: ResourceClaim\nmetadata: {name: c}\n";
    let bare = json!({"metadata": expected[1]["metadata"], "spec": expected[1]["spec"]});
    let pods = json!({"apiVersion": "v1", "kind": "PodList", "items": [bare]});
    let anchored = POD
        .replace("- key: gpu", "- <<: &base {key: gpu}")
        .replace("name: p", "name: p\n  labels:\n  creationTimestamp: null");
    for (form, bytes) in [
        ("CRLF", plain.replace('\n', "\r\n").into_bytes()),
        (
            "byte-order marks",
            format!("\u{FEFF}{POOL}---\n\u{FEFF}{POD}").into_bytes(),
        ),
        (
            "UTF-16",
            format!("\u{FEFF}{plain}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        ),
        (
            "comments and empty documents",
            format!("---\n# “one”\n---\n{POOL}--- # two\n\n---\n{POD}...\n---\n").into_bytes(),
        ),
        (
            "other kinds",
            format!("{service}---\n{script}---\n{beta}---\n{plain}").into_bytes(),
        ),
        (
            "the API server's list",
            format!("{POOL}---\n{pods}").into_bytes(),
        ),
        (
            "anchors and nulls",
            format!("{POOL}---\n{anchored}").into_bytes(),
        ),
        (
            "a JSON List",
            format!("{list:#}").replace("  ", "\t").into_bytes(),
        ),
        (
            "a YAML List",
            serde_saphyr::to_string(&list).unwrap().into_bytes(),
        ),
        ("a JSON array", json!(expected).to_string().into_bytes()),
        (
            "a JSON stream",
            format!("{:#}\n{:#}\n", expected[0], expected[1]).into_bytes(),
        ),
    ] {
        assert_eq!(read(&bytes), Ok(expected.clone()), "{form}");
    }
}

#[test]
fn a_mistake_gets_its_file_line_and_cause() {
    for (text, expected) in [
        (
            POOL.replace("NoExecute", "“NoExecute”"),
            "f.yaml:6: spec.effect: curly quotes",
        ),
        (
            POOL.replace("DedicatedNodePool", "“DedicatedNodePool”"),
            "f.yaml:2: kind: curly quotes",
        ),
        (
            POOL.replace("effect", "efect"),
            "f.yaml:6: spec.efect: unknown field; did you mean effect?",
        ),
        (
            POOL.replace("NoExecute", "noexecute"),
            "f.yaml:6: spec.effect: \"noexecute\" is not valid; did you mean NoExecute?",
        ),
        (
            POOL.replace("NodePool", "Nodepool"),
            "f.yaml:2: kind: unknown kind DedicatedNodepool; did you mean DedicatedNodePool?",
        ),
        (
            POOL.replace("v1alpha1", "v1"),
            "f.yaml:1: apiVersion: a DedicatedNodePool has the apiVersion kubecondo.io/v1alpha1",
        ),
        (
            POOL.replace("kind", "Kind"),
            "f.yaml:2: Kind: unknown field; did you mean kind?",
        ),
        (
            POOL.replace("  effect", "\u{A0}\u{A0}effect"),
            "f.yaml:6: it has non-breaking spaces",
        ),
        (
            POOL.replace("effect: ", "effect:\u{A0}"),
            "f.yaml:6: it has non-breaking spaces",
        ),
        (
            format!("```yaml\n{POOL}```\n"),
            "f.yaml:1: this is a Markdown fence",
        ),
        (POOL.replace("  effect", "\teffect"), "f.yaml:6: "),
        (
            format!("{POOL}  nodeNames: [a]\n  nodeSelector: {{}}\n"),
            "f.yaml:5: spec: ",
        ),
        (
            format!(
                "{POOL}  reservations: [{{name: r, start: '2030-01-01T01:00:00Z', end: '2030-01-01T02:00:00+02:00'}}]\n"
            ),
            "f.yaml:7: spec.reservations[0]",
        ),
        (
            POD.replace("  containers:", "  image: busybox\n  containers:"),
            "f.yaml:9: spec.image: unknown field; check its spelling and indentation",
        ),
        (
            format!("{POOL}  eviction: {{tolerationSeconds: 5m}}\n"),
            "f.yaml:7: spec.eviction.tolerationSeconds: it has to be a whole number",
        ),
        (
            format!("{POOL}---\n{}", POD.replace("NoSchedule", "Noschedule")),
            "f.yaml:15: spec.tolerations[0].effect: \"Noschedule\" is not valid",
        ),
        (
            POD.replace("tolerations", "toleration"),
            "f.yaml:6: spec.toleration: unknown field; did you mean tolerations?",
        ),
        (
            POD.replace("4Gi", "4GB"),
            "f.yaml:11: spec.containers[0].resources.limits.memory: \"4GB\" is not a quantity",
        ),
        (
            POD.replace("name: p", "name: p\n  labels: {kubecondo.io/spot: true}"),
            "f.yaml:5: metadata.labels.kubecondo.io/spot: YAML reads this as true",
        ),
        (
            format!("{POD}nodeName: a\n"),
            "f.yaml:12: nodeName: unknown field; check its spelling and indentation",
        ),
        (
            "{\n  “kind”: “Pod”,\n  “apiVersion”: “v1”\n}".to_owned(),
            "curly quotes",
        ),
        (
            "just some words".to_owned(),
            "f.yaml:1: this is no Kubernetes object",
        ),
    ] {
        assert_mentions(&read(text.as_bytes()).unwrap_err(), &[expected]);
    }
    assert_mentions(
        &read(b"# one\n# caf\xe9\n").unwrap_err(),
        &["f.yaml:2: this is not UTF-8"],
    );
}

#[test]
fn a_repeated_key_and_a_field_of_a_newer_kubernetes_draw_warnings() {
    let volumes =
        "  volumes: [{name: v, emptyDir: {lifetime: 0700}}]\n  nodeName: a\n  nodeName: b\n";
    let test = "---\napiVersion: kubecondo.io/v1alpha1\nkind: AdmissionTest\nmetadata: {name: t}\ncases: [{manifest: p}]\n";
    let answer = condo("test -", format!("{POD}{volumes}{test}").as_bytes());
    assert_mentions(
        &answer.err,
        &[
            ":12: spec.volumes[0].emptyDir.lifetime: unknown field, perhaps",
            ":14: spec.nodeName: it is written twice",
        ],
    );
    answer.success();
}

#[test]
fn input_past_a_limit_is_refused() {
    let levels = (1..12).map(|level| {
        format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{},", level - 1).repeat(9)
        )
    });
    let bomb = format!("a0: &a0 [x]\n{}", levels.collect::<String>());
    for (text, expected) in [
        ("#".repeat(17 << 20), "16 MiB"),
        ("[".repeat(100_000), "nest 64 deep"),
        ("- ".repeat(100_000), "nest 64 deep"),
        (bomb, "anchors repeat"),
    ] {
        assert_mentions(
            &condo("test -", text.as_bytes()).err,
            &["standard input:", expected],
        );
    }
}

#[test]
fn a_folder_is_read_in_order_without_what_is_no_manifest() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for (name, text) in [
        ("a.YML", POOL),
        ("b/pod.yaml", POD),
        ("values.yaml", "replicas: 2"),
        (".hidden.yaml", "["),
        ("notes.txt", "["),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let documents = Reader::new("lab")
        .read(&[folder.path().to_owned()])
        .unwrap();
    assert_eq!(
        documents
            .iter()
            .map(kube_condo::plugin::input::Document::id)
            .collect::<Vec<_>>(),
        ["DedicatedNodePool/lab/gpus", "Pod/lab/p"]
    );
}

#[test]
fn the_rendered_chart_supplies_the_settings() {
    let test = "---\napiVersion: kubecondo.io/v1alpha1\nkind: AdmissionTest\nmetadata: {name: t}\ncases: [{manifest: p, class: system}]\n";
    let input = format!(
        "{}---\n{POD}{test}",
        chart::render("4", "--set systemNamespaces={infra-*}")
    );
    condo("test -n infra-gpu -", input.as_bytes()).success();
    assert_eq!(condo("test -n lab -", input.as_bytes()).code, 1);
}
