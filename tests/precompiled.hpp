// What most files include, for the tests' compiler and for clang-tidy to parse once.
#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <thread>
#include <variant>
