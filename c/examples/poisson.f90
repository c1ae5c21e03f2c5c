! Solves Poisson's equation in a box with walls, by cosine transforms, as one plan on Fortran's arrays.

program poisson
  use, intrinsic :: iso_c_binding
  use fftsmith
  implicit none

  integer, parameter :: nx = 48, ny = 32
  real(c_double), parameter :: pi = acos(-1.0_c_double)
  real(c_double), target :: source(nx, ny), green(nx, ny), solution(nx, ny)
  real(c_double) :: exact(nx, ny)
  type(c_ptr) :: device, builder, graph, plan
  integer(c_int64_t) :: f, g, spectrum, product, u
  integer :: i, j

  do j = 1, ny
    do i = 1, nx
      exact(i, j) = cos(3 * pi * (i - 0.5_c_double) / nx) * cos(2 * pi * (j - 0.5_c_double) / ny)
      green(i, j) = -1 / (pi**2 * max((i - 1)**2 + (j - 1)**2, 1))
    end do
  end do
  source = -13 * pi**2 * exact
  green(1, 1) = 0

  ! A shape lists the slowest axis first, so it is Fortran's in reverse.
  call check(fftsmith_builder_create("poisson", builder))
  call check(fftsmith_builder_input(builder, "source", "float64", "32, 48", f))
  call check(fftsmith_builder_input(builder, "green", "float64", "32, 48", g))
  call check(fftsmith_builder_apply(builder, "dct", 1, [f], '{"axes": [0, 1]}', spectrum))
  call check(fftsmith_builder_apply(builder, "mul", 2, [spectrum, g], "", product))
  call check(fftsmith_builder_apply(builder, "idct", 1, [product], '{"axes": [0, 1]}', u))
  call check(fftsmith_builder_output(builder, "solution", u))
  call check(fftsmith_builder_build(builder, graph))

  call check(fftsmith_device_open("", device))
  call check(fftsmith_plan_create(device, graph, c_null_ptr, plan))
  call check(fftsmith_plan_run(plan, [c_loc(source), c_loc(green)], [c_loc(solution)]))
  print '(a, es8.1)', "largest error: ", maxval(abs(solution - exact))

  call check(fftsmith_plan_destroy(plan))
  call check(fftsmith_graph_destroy(graph))
  call check(fftsmith_builder_destroy(builder))
  call check(fftsmith_device_close(device))

contains

  subroutine check(status)
    integer(c_int), intent(in) :: status
    if (status /= FFTSMITH_OK) then
      print '(a)', fftsmith_error_message()
      error stop
    end if
  end subroutine
end program
