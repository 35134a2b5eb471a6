fn main() -> std::process::ExitCode {
    kube_condo::sandbox::main()
}
