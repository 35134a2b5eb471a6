fn main() -> std::process::ExitCode {
    kube_condo::operator::main()
}
