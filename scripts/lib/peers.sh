# shellcheck shell=bash
# The MPIs that Ferry is tested with and measured against: how each is installed, built for and run.
source "$ROOT/scripts/lib/build.sh"

# Open MPI's package brings UCC.
declare -A CONDA_MPI_PACKAGES=([mpich5]=mpich=5 [openmpi5]=openmpi=5)

# install_conda_mpi mpich5|openmpi5: into $CACHE under that name, with UCX 1.22 and hwloc.
install_conda_mpi() {
  [[ -x $CACHE/$1/bin/mpicc ]] ||
    conda_install "$CACHE/$1" "${CONDA_MPI_PACKAGES[$1]}" ucx=1.22 libhwloc
}

# configure_for_conda_mpi mpich5|openmpi5: once; the other scripts then use $BUILD as it is.
configure_for_conda_mpi() {
  local prefix=$CACHE/$1
  [[ ! -e $BUILT/config.mk ]] || return 0
  run_configure "MPICC=$prefix/bin/mpicc" "--with-ucx=$prefix" "--with-hwloc=$prefix" --without-cuda
}

# peer_settings system|mpich5|openmpi5|ucc: prints the variables that select its fastest path on a node.
peer_settings() {
  case $1 in
    mpich5) echo MPIR_CVAR_CH4_NETMOD=ucx ;;
    openmpi5) echo OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm ;;
    ucc) echo "$(peer_settings openmpi5)" OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100 ;;
  esac
}
