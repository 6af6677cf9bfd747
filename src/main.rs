fn main() -> std::process::ExitCode {
    proxmox_node_webhook::main()
}
