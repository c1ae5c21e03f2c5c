! The spectrum of a plane wave, over MPI ranks that each hold some columns of it.

program ranks
  use, intrinsic :: iso_c_binding
  use fftsmith
  implicit none
  include "mpif.h"

  integer(c_int64_t), parameter :: n = 10
  complex(c_double_complex), allocatable, target :: x(:, :), y(:, :)
  type(c_ptr) :: device, graph, layouts, plan
  integer(c_int64_t) :: start(2), stop(2), i, j
  integer :: rank, count, exchanges, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, count, error)
  start = [n * rank / count, 0_c_int64_t]
  stop = [n * (rank + 1) / count, n]
  allocate (x(0:n - 1, start(1):stop(1) - 1))
  forall (i=0:n - 1, j=start(1):stop(1) - 1) x(i, j) = exp((0, 2) * acos(-1d0) * (3 * i + 7 * j) / n)

  call check(fftsmith_device_open("", device))
  call check(fftsmith_graph_from_json('{"version": 1, "outputs": ["y"], ' // &
      '"inputs": [{"name": "x", "dtype": "complex128", "shape": ["n", "n"]}], ' // &
      '"nodes": [{"name": "y", "op": "fft", "args": ["x"], "axes": [0, 1]}]}', graph))
  call check(fftsmith_layouts_create(layouts))
  call check(fftsmith_layouts_extent(layouts, "n", n))
  if (fftsmith_layouts_input_box(layouts, "x", 2, start(1:1), stop) == FFTSMITH_OK) error stop "too short"
  call check(fftsmith_layouts_input_box(layouts, "x", 2, start, stop))
  if (fftsmith_mpi_plan_create(device, merge(c_null_ptr, graph, rank == 1), layouts, &
      MPI_COMM_WORLD, plan) == FFTSMITH_OK) error stop "one rank had no graph"
  call check(fftsmith_mpi_plan_create(device, graph, layouts, MPI_COMM_WORLD, plan))

  call check(fftsmith_mpi_plan_output_box(plan, 0, start, stop))
  allocate (y(start(2):stop(2) - 1, start(1):stop(1) - 1))
  call check(fftsmith_mpi_plan_run(plan, [c_loc(x)], [c_loc(y)]))
  call check(fftsmith_mpi_plan_exchanges(plan, exchanges))
  if (start(2) <= 3 .and. 3 < stop(2)) print '(i0, 1x, i0)', exchanges, nint(real(y(3, 7)))
  if (start(2) <= 3 .and. 3 < stop(2)) y(3, 7) = 0
  if (maxval(abs(y)) > 1d-11) error stop "other modes are not 0"
  call check(fftsmith_mpi_plan_destroy(plan))
  call MPI_Finalize(error)

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= FFTSMITH_OK) error stop fftsmith_error_message()
  end subroutine
end program
