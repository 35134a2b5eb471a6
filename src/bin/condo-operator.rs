fn main() -> std::process::ExitCode {
    kube_condo::run_operator()
}
