//! Tells the tests what they have, so that those which lack it are reported as skipped.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for (variable, flag) in [
        ("POINTSIEVE_DATA", "real_data"),
        ("POINTSIEVE_S3_ENDPOINT", "s3_server"),
        ("POINTSIEVE_AZURE_ENDPOINT", "other_clouds"),
    ] {
        println!("cargo::rustc-check-cfg=cfg({flag})");
        println!("cargo::rerun-if-env-changed={variable}");
        if std::env::var_os(variable).is_some() {
            println!("cargo::rustc-cfg={flag}");
        }
    }
}
