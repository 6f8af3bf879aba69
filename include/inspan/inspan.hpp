#pragma once

// The kernel language and the team. The solvers and files have headers of their own.
#include "inspan/array.hpp"
#include "inspan/checkpoint.hpp"
#include "inspan/devices.hpp"
#include "inspan/emit.hpp"
#include "inspan/energy.hpp"
#include "inspan/error.hpp"
#include "inspan/handwritten.hpp"
#include "inspan/kernel.hpp"
#include "inspan/map.hpp"
#include "inspan/maths.hpp"
#include "inspan/team.hpp"
