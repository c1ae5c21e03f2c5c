// What the test kernels need of the GPU, without a device library.

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define INLINE static inline __attribute__((always_inline))
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define GLOBAL __attribute__((address_space(1)))
#define PRIVATE __attribute__((address_space(5)))
#define ITEM __builtin_amdgcn_workitem_id_x()
#define GROUP __builtin_amdgcn_workgroup_id_x()

INLINE void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
