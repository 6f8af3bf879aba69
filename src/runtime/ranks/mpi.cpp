#include "runtime/ranks/mpi.hpp"

#include "base/system.hpp"
#include "inspan/error.hpp"

namespace inspan::runtime {
namespace {

Mpi load_mpi() try {
  const auto library = system::Library::open("libmpi.so.40");
  Mpi mpi{};
  library.bind(mpi.Initialized, "MPI_Initialized");
  library.bind(mpi.Finalized, "MPI_Finalized");
  library.bind(mpi.Init_thread, "MPI_Init_thread");
  library.bind(mpi.Finalize, "MPI_Finalize");
  library.bind(mpi.Comm_f2c, "MPI_Comm_f2c");
  library.bind(mpi.Type_f2c, "MPI_Type_f2c");
  library.bind(mpi.Op_f2c, "MPI_Op_f2c");
  library.bind(mpi.Comm_dup, "MPI_Comm_dup");
  library.bind(mpi.Comm_rank, "MPI_Comm_rank");
  library.bind(mpi.Comm_size, "MPI_Comm_size");
  library.bind(mpi.Comm_create_keyval, "MPI_Comm_create_keyval");
  library.bind(mpi.Comm_set_attr, "MPI_Comm_set_attr");
  library.bind(mpi.Isend, "MPI_Isend");
  library.bind(mpi.Irecv, "MPI_Irecv");
  library.bind(mpi.Iallgather, "MPI_Iallgather");
  library.bind(mpi.Iallreduce, "MPI_Iallreduce");
  library.bind(mpi.Ibcast, "MPI_Ibcast");
  library.bind(mpi.Test, "MPI_Test");
  library.bind(mpi.Testall, "MPI_Testall");
  library.bind(mpi.Cancel, "MPI_Cancel");
  library.bind(mpi.Request_free, "MPI_Request_free");
  return mpi;
} catch (const Error& error) {
  throw InputError(std::string("ranks need Open MPI, version 3 or later: ") + error.what());
}

}  // namespace

const Mpi& Mpi::get() {
  static const Mpi mpi = load_mpi();
  return mpi;
}

}  // namespace inspan::runtime
