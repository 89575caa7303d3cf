AC_INIT([Ferry], [0.2.0], [], [ferry])
AC_PREREQ([2.69])
AC_CONFIG_SRCDIR([include/ferry.h])

AC_ARG_VAR([MPICC], [the MPI C compiler wrapper, asked for MPI's flags @<:@mpicc@:>@])
AC_ARG_VAR([MPIEXEC], [the launcher for the tests @<:@mpiexec beside MPICC@:>@])
AC_ARG_VAR([FC], [the Fortran 2018 compiler @<:@gfortran@:>@])
AC_ARG_VAR([FCFLAGS], [Fortran compiler flags])
AC_ARG_VAR([MPIFC], [the MPI Fortran compiler wrapper @<:@mpifort beside MPICC@:>@])
AC_ARG_VAR([BUILD], [the folder to build in @<:@build@:>@])
AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx=DIR], [the prefix of UCX 1.13 or later])])
AC_ARG_WITH([hwloc], [AS_HELP_STRING([--with-hwloc=DIR], [the prefix of hwloc 2])])
AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@], [the CUDA Toolkit @<:@used if found@:>@])],
  [], [with_cuda=auto])
AC_ARG_WITH([fortran],
  [AS_HELP_STRING([--without-fortran], [leave out the Fortran module @<:@built if it can be@:>@])],
  [], [with_fortran=auto])
AC_ARG_WITH([tools], [AS_HELP_STRING([--without-tools], [leave out ferry-bench and ferry-info])])

: "${BUILD:=build}" "${CFLAGS=-O2 -g}" "${CXXFLAGS=-O2 -g}" "${FCFLAGS=-O2 -g}"
AC_SUBST([CONFIGURE_ARGUMENTS], [$(printf '%s\n' "$ac_configure_args" | sed 's/\$/$$/g')])
AC_PROG_CC
AC_PROG_CXX
AC_LANG([C++])

user_CPPFLAGS=$CPPFLAGS user_LDFLAGS=$LDFLAGS user_LIBS=$LIBS user_CXXFLAGS=$CXXFLAGS
CXXFLAGS="-std=c++20 $CXXFLAGS"
AC_MSG_CHECKING([whether $CXX compiles C++20])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <bit>
#include <span>]], [[return std::bit_cast<int>(0.0f);]])], [AC_MSG_RESULT([yes])],
  [AC_MSG_ERROR([Ferry needs C++20: g++ 12 or later. Name one with CXX=...])])

# These change the results of reductions. Linked in, some also make every program that loads Ferry
# flush subnormals to zero.
refuse_loose_arithmetic() {
  for flag in $2; do
    AS_CASE([$flag],
      [-Ofast|-ffast-math|-funsafe-math-optimizations|-ffinite-math-only|-fassociative-math|\
       -freciprocal-math|-fno-signed-zeros|-fno-honor-nans|-fno-honor-infinities|-mdaz-ftz|\
       -ffp-model=fast|-ffp-model=aggressive],
      [AC_MSG_ERROR([Ferry needs IEEE arithmetic: take $flag out of $1. Programs that use Ferry may keep it])])
  done
}
for name in CXX CPPFLAGS CXXFLAGS LDFLAGS LIBS; do eval "refuse_loose_arithmetic $name \"\$$name\""; done
AC_MSG_CHECKING([whether $CXX keeps IEEE arithmetic])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include "$srcdir/src/memory/numbers.hpp"]])], [AC_MSG_RESULT([yes])],
  [AC_MSG_ERROR([Ferry needs IEEE arithmetic, but $CXX turns on -ffast-math or a part of it; see config.log])])

dnl FERRY_TRY(WHAT, CPPFLAGS, LIBS, PROLOGUE, BODY, IF-FOUND, IF-NOT)
AC_DEFUN([FERRY_TRY], [
  AC_MSG_CHECKING([for $1])
  CPPFLAGS="$user_CPPFLAGS $2" LIBS="$3 $user_LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[$4]], [[$5]])],
    [AC_MSG_RESULT([yes]); $6], [AC_MSG_RESULT([no]); $7])
  CPPFLAGS=$user_CPPFLAGS LIBS=$user_LIBS])

dnl FERRY_PREFIX(NAME, DIR, LIBS) sets NAME_CPPFLAGS and NAME_LIBS.
AC_DEFUN([FERRY_PREFIX], [
  AS_CASE([$2],
    [no], [AC_MSG_ERROR([Ferry cannot be built without $1])],
    [''|yes], [$1_CPPFLAGS= $1_LIBS="$3"],
    [test -d "$2/include" || AC_MSG_ERROR([$2 is not a prefix of $1: it has no include folder])
     lib=$2/lib
     test -d "$lib" || lib=$2/lib64
     $1_CPPFLAGS="-isystem $2/include" $1_LIBS="-L$lib -Wl,-rpath,$lib $3"])
  AC_SUBST([$1_CPPFLAGS]) AC_SUBST([$1_LIBS])])

# MPI's wrappers are only asked for their flags, so that CXX and FC stay the compilers. Not every
# wrapper says where to find its library at run time.
# ask_wrapper PROGRAM INCLUDE_OPTION sets wrapper_includes and wrapper_libs.
ask_wrapper() {
  wrapper_includes= wrapper_libs=
  wrapper_command=$($1 -show 2>/dev/null) || return
  for flag in $wrapper_command; do
    AS_CASE([$flag],
      [-I*], [wrapper_includes="$wrapper_includes $2${flag@%:@-I}"],
      [-L/usr/lib*|-L/lib*|-l*|-Wl,*], [wrapper_libs="$wrapper_libs $flag"],
      [-L*], [wrapper_libs="$wrapper_libs $flag -Wl,-rpath,${flag@%:@-L}"])
  done
}
beside_mpicc() { command -v "$MPICC" | sed "s,mpicc\(@<:@^/@:>@*\)\$,$1\1,"; }

AC_CHECK_PROGS([MPICC], [mpicc.mpich mpicc])
test -n "$MPICC" || AC_MSG_ERROR([no mpicc: install MPI (Debian: libmpich-dev) or set MPICC])
ask_wrapper "$MPICC" "-isystem " || AC_MSG_ERROR(['$MPICC -show' failed: is it MPI's wrapper?])
AC_SUBST([MPI_CPPFLAGS], ["-DMPICH_SKIP_MPICXX -DOMPI_SKIP_MPICXX$wrapper_includes"])
AC_SUBST([MPI_LIBS], [$wrapper_libs])
FERRY_TRY([MPI 3], [$MPI_CPPFLAGS], [$MPI_LIBS], [#include <mpi.h>],
  [static_assert(MPI_VERSION >= 3); return MPI_Finalize();], [:],
  [AC_MSG_ERROR([cannot link MPI 3 with the flags of $MPICC; see config.log])])
test -n "$MPIEXEC" || MPIEXEC=$(beside_mpicc mpiexec)

FERRY_PREFIX([UCX], [$with_ucx], [-lucp -luct -lucs])
FERRY_TRY([UCX 1.13 or later], [$UCX_CPPFLAGS], [$UCX_LIBS], [#include <ucp/api/ucp.h>],
  [static_assert(UCP_API_VERSION >= UCP_VERSION(1, 13)); return !ucp_get_version_string();], [:],
  [AC_MSG_ERROR([install UCX 1.13 or later (Debian: libucx-dev) or pass --with-ucx=DIR])])

FERRY_PREFIX([HWLOC], [$with_hwloc], [-lhwloc])
FERRY_TRY([hwloc 2.1 or later], [$HWLOC_CPPFLAGS], [$HWLOC_LIBS], [#include <hwloc.h>],
  [static_assert(HWLOC_API_VERSION >= 0x20100); return !hwloc_get_api_version();], [:],
  [AC_MSG_ERROR([install hwloc 2.1 or later (Debian: libhwloc-dev) or pass --with-hwloc=DIR])])

FERRY_TRY([CLI11 and nlohmann-json], [], [], [#if !__has_include(<CLI/CLI.hpp>) || !__has_include(<nlohmann/json.hpp>)
#error
#endif], [], [HAVE_TOOLS=yes], [HAVE_TOOLS=no])
AS_CASE([$HAVE_TOOLS,$with_tools],
  [*,no], [HAVE_TOOLS=no],
  [no,yes], [AC_MSG_ERROR([the tools need CLI11 and nlohmann-json])])
FERRY_TRY([GoogleTest], [], [-lgtest -pthread], [#include <gtest/gtest_prod.h>], [],
  [HAVE_GTEST=yes], [HAVE_GTEST=no])
AC_SUBST([HAVE_TOOLS]) AC_SUBST([HAVE_GTEST])

AS_CASE([$with_cuda],
  [no], [NVCC=],
  [auto|yes], [AC_PATH_PROG([NVCC], [nvcc], [], [${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin])],
  [NVCC=$with_cuda/bin/nvcc])
HAVE_CUDA=no
if test -x "$NVCC"; then
  cuda_root=$(dirname "$(dirname "$(readlink -f "$NVCC")")")
  for folder in "$cuda_root/include" "$cuda_root"/targets/*/include; do
    test -f "$folder/cuda.h" && test "$folder" != /usr/include && CUDA_CPPFLAGS="-isystem $folder"
  done
  FERRY_TRY([CUDA 12 or later], [$CUDA_CPPFLAGS], [], [#include <cuda.h>],
    [static_assert(CUDA_VERSION >= 12000);], [HAVE_CUDA=yes], [:])
fi
AS_CASE([$HAVE_CUDA,$with_cuda],
  [yes,*], [AC_DEFINE([FERRY_HAVE_CUDA], [1], [Built with the CUDA Toolkit.]) cuda_summary=$NVCC],
  [no,auto|no,no], [NVCC= CUDA_CPPFLAGS= cuda_summary="no: host buffers only"],
  [AC_MSG_ERROR([no CUDA Toolkit 12 or later for --with-cuda=$with_cuda])])
AC_SUBST([HAVE_CUDA]) AC_SUBST([NVCC]) AC_SUBST([CUDA_CPPFLAGS])

# header_macros HEADER "MACRO..." prints their values, or nothing if there is no such header.
header_macros() {
  printf '#include <%s>\nferry_found %s\n' "$1" "$2" >conftest.cpp
  $CXX $CPPFLAGS $CUDA_CPPFLAGS -E -P conftest.cpp 2>&AS_MESSAGE_LOG_FD | sed -n 's/^ferry_found //p'
}
# Ferry only reports these; it neither includes nor links cuDNN and NCCL.
cuda_headers=
if test $HAVE_CUDA = yes; then
  cuda_number=$(header_macros cuda.h CUDA_VERSION)
  cuda_headers=$((cuda_number / 1000)).$((cuda_number % 1000 / 10))
fi
cudnn_headers=$(header_macros cudnn_version.h 'CUDNN_MAJOR CUDNN_MINOR CUDNN_PATCHLEVEL' | tr ' ' .)
nccl_headers=$(header_macros nccl.h 'NCCL_MAJOR NCCL_MINOR NCCL_PATCH' | tr ' ' .)
AC_DEFINE_UNQUOTED([FERRY_CUDA_HEADERS], ["$cuda_headers"], [The Toolkit's version, or empty.])
AC_DEFINE_UNQUOTED([FERRY_CUDNN_HEADERS], ["$cudnn_headers"], [cuDNN's version, or empty.])
AC_DEFINE_UNQUOTED([FERRY_NCCL_HEADERS], ["$nccl_headers"], [NCCL's version, or empty.])

# fortran_links FLAGS STATEMENT
fortran_links() {
  printf '%s\n' "$2" end >conftest.f90
  $FC $FCFLAGS conftest.f90 $1 -o conftest >&AS_MESSAGE_LOG_FD 2>&1
}
: "${FC:=gfortran}" "${MPIFC:=$(beside_mpicc mpifort)}"
HAVE_FORTRAN=no fortran_summary="no (needs gfortran 12 or later)"
AC_MSG_CHECKING([for Fortran 2018 and its C descriptors])
descriptors=$($FC -print-file-name=include/ISO_Fortran_binding.h 2>/dev/null)
if test "$with_fortran" = no; then
  fortran_summary=no
elif test -f "$descriptors" && fortran_links '' 'interface
    subroutine takes(anything) bind(c)
      type(*), dimension(..) :: anything
    end subroutine
  end interface'; then
  HAVE_FORTRAN=yes fortran_summary=$FC
  # Alone in a folder, because the headers beside it suit only their own compiler.
  mkdir -p "$BUILD/descriptors" && cp "$descriptors" "$BUILD/descriptors"
  FORTRAN_CPPFLAGS="-isystem $BUILD/descriptors"
fi
AC_MSG_RESULT([$HAVE_FORTRAN])
if test $HAVE_FORTRAN = yes; then
  refuse_loose_arithmetic FC "$FC"
  refuse_loose_arithmetic FCFLAGS "$FCFLAGS"
fi
test "$HAVE_FORTRAN,$with_fortran" != no,yes ||
  AC_MSG_ERROR([--with-fortran needs gfortran 12 or later. Name one with FC=...])

HAVE_MPI_FORTRAN=no
if test $HAVE_FORTRAN = yes; then
  AC_MSG_CHECKING([for MPI's Fortran modules])
  if ask_wrapper "$MPIFC" -I && fortran_links "$wrapper_includes $wrapper_libs" 'use mpi_f08'; then
    HAVE_MPI_FORTRAN=yes MPI_FCFLAGS=$wrapper_includes MPI_FLIBS=$wrapper_libs
  fi
  AC_MSG_RESULT([$HAVE_MPI_FORTRAN])
fi
AC_SUBST([HAVE_FORTRAN]) AC_SUBST([FORTRAN_CPPFLAGS])
AC_SUBST([HAVE_MPI_FORTRAN]) AC_SUBST([MPI_FCFLAGS]) AC_SUBST([MPI_FLIBS])

CXXFLAGS=$user_CXXFLAGS
AC_CONFIG_HEADERS([$BUILD/config.h:src/config.h.in])
AC_CONFIG_FILES([$BUILD/config.mk:src/config.mk.in])
AC_OUTPUT

cat <<SUMMARY

Ferry $PACKAGE_VERSION
  prefix       $prefix
  compiler     $CXX $CXXFLAGS
  MPI          $MPICC, $MPIEXEC
  UCX          ${with_ucx:-system}
  hwloc        ${with_hwloc:-system}
  CUDA         $cuda_summary
  Fortran      $fortran_summary
  tools        $HAVE_TOOLS (need CLI11 and nlohmann-json)
  tests        $HAVE_GTEST (need GoogleTest)
SUMMARY
