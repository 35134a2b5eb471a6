//! The sandbox embeds the chart, and `include_dir!` does not tell Cargo so.

fn main() {
    println!("cargo::rerun-if-changed=charts");
}
