#pragma once

namespace inspan::runtime {

/// The part of Open MPI's binary interface that Inspan uses. MPI's own handler ends all ranks if a call fails.
struct Mpi {
  using Handle = void*;
  using Farewell = int(Handle, int, void*, void*);
  static constexpr int any_source = -1;
  static constexpr int thread_serialized = 2;

  /// Throws InputError if it is not installed.
  static const Mpi& get();

  // Its predefined handles are found by their numbers in Fortran, since a program that names one has its own copy.
  Handle world() const { return Comm_f2c(0); }
  Handle self() const { return Comm_f2c(1); }
  Handle byte() const { return Type_f2c(1); }
  Handle uint64() const { return Type_f2c(65); }
  Handle max() const { return Op_f2c(1); }
  Handle sum() const { return Op_f2c(3); }

  // NOLINTBEGIN(readability-identifier-naming): MPI's names
  int (*Initialized)(int*);
  int (*Finalized)(int*);
  int (*Init_thread)(int*, char***, int, int*);
  int (*Finalize)();
  Handle (*Comm_f2c)(int);
  Handle (*Type_f2c)(int);
  Handle (*Op_f2c)(int);
  int (*Comm_dup)(Handle, Handle*);
  int (*Comm_rank)(Handle, int*);
  int (*Comm_size)(Handle, int*);
  int (*Comm_create_keyval)(void*, Farewell*, int*, void*);
  int (*Comm_set_attr)(Handle, int, void*);
  int (*Isend)(const void*, int, Handle, int, int, Handle, Handle*);
  int (*Irecv)(void*, int, Handle, int, int, Handle, Handle*);
  int (*Iallgather)(const void*, int, Handle, void*, int, Handle, Handle, Handle*);
  int (*Iallreduce)(const void*, void*, int, Handle, Handle, Handle, Handle*);
  int (*Ibcast)(void*, int, Handle, int, Handle, Handle*);
  int (*Test)(Handle*, int*, void*);
  int (*Testall)(int, Handle*, int*, void*);
  int (*Cancel)(Handle*);
  int (*Request_free)(Handle*);
  // NOLINTEND(readability-identifier-naming)
};

}  // namespace inspan::runtime
