fn main() -> std::process::ExitCode {
    kube_condo::plugin::main()
}
