/// A graph is many small allocations, on which the system's allocator spends a fifth of a conversion.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    litesmith_cli::main(std::env::args_os().collect())
}
