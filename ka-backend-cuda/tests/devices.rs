//! Opening devices, with a driver or without one.

use ka_backend_cuda::CudaBackend;
use ka_runtime::ErrorKind;
use ka_runtime::backend::Backend;

#[test]
fn only_counted_devices_open() {
    let count = CudaBackend::count();
    for ordinal in 0..count {
        assert_eq!(CudaBackend::new(ordinal).unwrap().description().name, format!("cuda:{ordinal}"));
    }
    for ordinal in [count, usize::MAX] {
        let error = CudaBackend::new(ordinal).err().expect("there is no such device");
        assert_eq!(error.kind(), ErrorKind::NoDevice);
        assert!(error.to_string().contains(&format!("cuda:{ordinal}")), "{error}");
    }
}
