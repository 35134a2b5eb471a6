//! Shows the demo's commands and the cluster's answers.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use console::{Term, colors_enabled, style};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::Sandbox;
use crate::cluster::Target;

const TIMEOUT: Duration = Duration::from_mins(1);
pub const ADMIN: &str = "admin";
pub const RESEARCHER: &str = "researcher";
pub const LABMATE: &str = "labmate";

pub struct Stage<'a> {
    pub sandbox: &'a Sandbox,
}

pub fn heading(number: u8, title: &str) {
    println!("\n{}", style(format!("{number}. {title}")).bold().cyan());
}

pub fn check(holds: bool, claim: &str) -> anyhow::Result<()> {
    ensure!(holds, "this should be so, but is not: {claim}");
    println!("   {} {claim}", style("✓").green());
    Ok(())
}

/// Indents, and folds long lines at spaces.
pub fn quote(text: &str) {
    let width = Term::stdout().size_checked().map_or(116, |(_, columns)| {
        usize::from(columns).saturating_sub(8).max(60)
    });
    for mut line in text.lines() {
        let mut indent = "     ";
        while console::measure_text_width(line) > width
            && let Some(cut) = line[..line.floor_char_boundary(width)]
                .rfind(' ')
                .filter(|cut| *cut > 0)
        {
            println!("{indent}{}", &line[..cut]);
            (line, indent) = (line[cut..].trim_start(), "       ");
        }
        println!("{indent}{line}");
    }
}

pub fn prompt(user: &str, command: &str) {
    println!(
        "   {} {}",
        style(format!("{user}$")).yellow(),
        style(command).bold()
    );
}

pub fn node(name: &str, gpus: u8) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "nvidia.com/gpu.product": "Tesla-T4"}},
           "status": {"capacity": {"cpu": "16", "memory": "64Gi", "pods": "110", "nvidia.com/gpu": gpus}}})
}

pub fn pod(namespace: &str, name: &str, gpus: u8) -> Value {
    let limits = json!({"cpu": "2", "memory": "8Gi", "nvidia.com/gpu": gpus});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": [{"name": "main", "image": "training", "resources": {"limits": limits}}]},
    })
}

pub fn runs(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
}

pub async fn submit(
    stage: &Stage<'_>,
    user: &str,
    manifest: &str,
    gist: &str,
) -> anyhow::Result<()> {
    ensure!(
        stage.apply(user, manifest, gist).await?.0,
        "the manifest was refused"
    );
    Ok(())
}

impl Stage<'_> {
    /// Runs kubectl as `user`, unseen. Returns whether it succeeded, and all that it printed.
    pub async fn run(
        &self,
        user: &str,
        arguments: &str,
        input: &str,
    ) -> anyhow::Result<(bool, String)> {
        let mut kubectl = self.sandbox.tool("kubectl");
        let (flags, command) =
            arguments.split_at(arguments.find(" -- ").unwrap_or(arguments.len()));
        kubectl
            .args(flags.split(' '))
            .args((user != ADMIN).then(|| format!("--as={user}")))
            .args(command.split_whitespace());
        kubectl.envs(colors_enabled().then_some(("CLICOLOR_FORCE", "1")));
        let mut child = kubectl
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        child
            .stdin
            .take()
            .context("kubectl has no input")?
            .write_all(input.as_bytes())
            .await?;
        let output = child.wait_with_output().await?;
        Ok((
            output.status.success(),
            String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned(),
        ))
    }

    pub async fn kubectl(&self, user: &str, arguments: &str) -> anyhow::Result<String> {
        prompt(user, &format!("kubectl {arguments}"));
        let (succeeded, output) = self.run(user, arguments, "").await?;
        quote(&output);
        ensure!(succeeded, "kubectl {arguments} has failed");
        Ok(output)
    }

    /// Applies a manifest, and shows the part of it that matters.
    pub async fn apply(
        &self,
        user: &str,
        manifest: &str,
        gist: &str,
    ) -> anyhow::Result<(bool, String)> {
        prompt(user, "kubectl apply -f -");
        for line in gist.lines() {
            println!("     {}", style(format!("│ {line}")).dim());
        }
        let answer = self.run(user, "apply -f -", manifest).await?;
        quote(&answer.1);
        Ok(answer)
    }

    /// Waits until one of a list's objects passes a test.
    pub async fn until_any(
        &self,
        target: Target<'_>,
        test: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Value> {
        let look = async || Ok(self.sandbox.client.list::<Value>(target).await?);
        poll(target, look, test).await
    }

    /// Waits until an object, which is null while absent, passes a test.
    pub async fn until(
        &self,
        target: Target<'_>,
        test: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Value> {
        let look = async || {
            Ok(vec![
                self.sandbox.client.get(target).await?.unwrap_or_default(),
            ])
        };
        poll(target, look, test).await
    }
}

/// The first of the objects that `look` finds to pass a test.
async fn poll(
    target: Target<'_>,
    look: impl AsyncFn() -> anyhow::Result<Vec<Value>>,
    test: impl Fn(&Value) -> bool,
) -> anyhow::Result<Value> {
    let began = Instant::now();
    loop {
        let objects = look().await?;
        if let Some(object) = objects.iter().find(|object| test(object)) {
            return Ok(object.clone());
        }
        ensure!(
            began.elapsed() < TIMEOUT,
            "{target} is not as expected after {TIMEOUT:?}: {}",
            json!(objects)
        );
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
