//! The Python binding. It converts arguments, releases the GIL and maps errors; nothing else.

mod arrays;
mod baselines;
mod captures;
mod features;
mod front;
mod meter;
mod motion;
mod run;
mod stages;
mod survey;
mod trial;
mod udp;

use pyo3::prelude::*;

type Register = fn(&Bound<'_, PyModule>) -> PyResult<()>;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    let parts: [(&str, Register); 7] = [
        ("baselines", baselines::register),
        ("captures", captures::register),
        ("features", features::register),
        ("meter", meter::register),
        ("stages", stages::register),
        ("survey", survey::register),
        ("udp", udp::register),
    ];
    for (name, register) in parts {
        let path = format!("dorf._core.{name}");
        let part = PyModule::new(py, &path)?;
        register(&part)?;
        module.add(name, &part)?;
        py.import("sys")?.getattr("modules")?.set_item(path, part)?;
    }
    Ok(())
}
