//! Running programs, and looking at what they print.

#![allow(dead_code, reason = "each test crate uses its own share")]

use std::{
    io::Write,
    process::{Command, Stdio},
};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    /// As a terminal would show it, with the exit code.
    pub fn transcript(&self, command: &str) -> String {
        let exit = if self.code == 0 {
            String::new()
        } else {
            format!("[exit {}]\n", self.code)
        };
        format!(
            "$ kubectl condo {command}\n{}{}{exit}\n",
            self.out, self.err
        )
    }
}

pub fn run(command: &mut Command, input: &[u8]) -> Output {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A program may refuse its input without reading it all.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Output {
        code: output.status.code().unwrap_or(-1),
        out,
        err,
    }
}

/// The plugin, in the project's folder and with no cluster.
pub fn condo(arguments: &str, input: &[u8]) -> Output {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-condo"));
    run(
        plugin
            .args(arguments.split(' '))
            .env_clear()
            .env("KUBECONFIG", "/dev/null")
            .current_dir(ROOT),
        input,
    )
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
