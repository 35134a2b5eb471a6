//! The plugin's commands that need no cluster.

use std::{
    fs,
    io::Read,
    process::{Command, Stdio},
};

use insta::assert_snapshot;
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};

use crate::programs::*;

const WRONG: &str = "\
apiVersion: kubecondo.io/v1alpha1
kind: AdmissionTest
metadata: {name: wrong}
files: [config/policy-tests/cluster.yaml, config/policy-tests/manifests.yaml]
cases:
  - {name: '<a> & \"b\"', manifest: owner, class: spot, unchanged: true, warnings: [fenced]}
  - {manifest: thief}
  - {manifest: explicit-spot, adds: {priorityClassName: spot-low-priority}}
  - {manifest: regular, refused: no right, adds: {priorityClassName: high}}
";

fn transcript(commands: &[&str]) -> String {
    commands
        .iter()
        .map(|command| condo(command, b"").transcript(command))
        .collect()
}

#[test]
fn test_passes_the_sample_suite() {
    assert_snapshot!(transcript(&[
        "test config/policy-tests",
        "test config/samples",
        "test missing.yaml"
    ]));
}

#[test]
fn test_reports_mismatches_as_text_and_as_junit() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.xml");
    let failed = condo(
        &format!("test - --junit {}", report.display()),
        WRONG.as_bytes(),
    );
    assert_snapshot!(failed.transcript("test -") + &fs::read_to_string(report).unwrap());
}

#[test]
fn grant_and_create_write_manifests_for_git() {
    assert_snapshot!(transcript(&[
        "grant vision --nodes gpu-1,gpu-2 --namespaces vision --keys example.org/* --min-notice 1m --dry-run -o yaml",
        "grant external -l !site --dry-run=client -o yaml",
        "create gpus -n vision --dry-run -o yaml",
        "create gpus -n vision --taint gpu=on:NoExecute --label example.org/n=1 --max-run 12h --strategy BinPack --dry-run -o yaml",
        "grant vision --nodes gpu-1 --namespaces vision --max-priority high --dry-run -o yaml",
        "create gpus -n vision --member-selector lab=vision --toleration nvidia.com/gpu --priority low --member-max-priority normal --dry-run -o yaml",
        "grant vision --dry-run",
        "grant vision --nodes GPU_1 --dry-run",
        "create gpus --taint gpu=on:noexecute",
        "create gpus --label kubernetes.io/os=x --dry-run",
        "reserve gpus --for 48",
    ]));
}

#[test]
fn without_a_cluster_a_command_says_so() {
    let failed = condo("status", b"");
    assert_eq!(failed.code, 2);
    assert_mentions(&failed.err, &["cannot find a cluster; set KUBECONFIG"]);
}

#[test]
fn a_broken_kubeconfig_is_named_and_its_secrets_are_not() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = |text: &str| {
        fs::write(&file, text).unwrap();
        condo(
            &format!("status --kubeconfig {}", file.path().display()),
            b"",
        )
        .err
    };
    let misindented = error("users:\n- name: ada\n  user:\n    token: secret\n   client-key: [\n");
    assert_mentions(&misindented, &["this is not a valid kubeconfig"]);
    assert!(!misindented.contains("secret"), "{misindented}");
    assert_mentions(&error("current-context: gone\n"), &["no context gone"]);
}

#[test]
fn completion_offers_commands_and_flags() {
    let press_tab = "COMP_WORDS=(kubectl-condo status --al) COMP_CWORD=2; f=$(complete -p kubectl-condo | grep -o '_kubectl[^ ]*'); $f kubectl-condo --al status; echo $COMPREPLY";
    let script = condo("completion bash", b"").success() + press_tab;
    assert_eq!(
        run(&mut Command::new("bash"), script.as_bytes()).success(),
        "--all-namespaces\n"
    );
    assert_snapshot!(transcript(&[
        "complete-words re",
        "complete-words reserve gpus --f"
    ]));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"));
    let output = plugin
        .args(["test", "config/policy-tests"])
        .current_dir(ROOT)
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let is_coloured = |variables: &[(&str, &str)]| {
        let mut screen = fs::File::from(openpt(flags).unwrap());
        unlockpt(&screen).unwrap();
        let terminal = ioctl_tiocgptpeer(&screen, flags).unwrap();
        let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"))
            .args(["test", "config/policy-tests"])
            .env_clear()
            .env("TERM", "xterm")
            .envs(variables.iter().copied())
            .current_dir(ROOT)
            .stdout(terminal)
            .spawn()
            .unwrap();
        // A terminal whose other end has closed gives an error, not an end of file.
        let mut shown = Vec::new();
        screen.read_to_end(&mut shown).unwrap_err();
        assert!(plugin.wait().unwrap().success() && !shown.is_empty());
        shown.contains(&0x1b)
    };
    assert!(is_coloured(&[]));
    assert!(!is_coloured(&[("NO_COLOR", "1")]));
}

#[test]
fn report_asks_the_cluster_whatever_prometheus_the_shell_names() {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"));
    plugin
        .arg("report")
        .env_clear()
        .env("KUBECONFIG", "/dev/null");
    let answer = run(plugin.env("PROMETHEUS_URL", "http://127.0.0.1:1"), b"");
    assert_mentions(&answer.err, &["cannot find a cluster"]);
}

#[test]
fn plan_says_that_its_input_is_empty_or_that_a_kind_cannot_be_one() {
    assert_mentions(&condo("plan -f -", b"# nothing\n").err, &["input is empty"]);
    let pod = b"apiVersion: v1\nkind: Pod.\nmetadata: {name: p}\n";
    assert_mentions(
        &condo("explain -f -", pod).err,
        &["standard input:2", "cannot be a kind"],
    );
}
