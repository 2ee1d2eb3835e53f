#include "container/requests/device_variables.hpp"

#include <fmt/format.h>

#include "base/text/json.hpp"
#include "container/requests/passthrough.hpp"
#include "container/requests/request_fields.hpp"
#include "tests/support/harness.hpp"

namespace harrier::container {
namespace {

/// A job that has the second and third of four GPUs.
class MiddleGpus : public ::testing::Test {
 protected:
  MiddleGpus() { lease_from(devices::Vendor::nvidia, {1, 2}); }

  void lease_from(devices::Vendor vendor, const std::vector<int>& positions) {
    devices::Inventory host{.root = root.path()};
    for (unsigned index = 0; index < 4; ++index) {
      const std::string node = fmt::format("/dev/gpu{}", index);
      host.devices.push_back({.name = fmt::format("gpu{}", index),
                              .id = fmt::format("GPU-{}", index),
                              .vendor = vendor,
                              .index = static_cast<int>(index),
                              .nodes = {{node, node, 'c', 195, index, 0, 0666}}});
    }
    std::vector<devices::Device> leased;
    for (const int position : positions) leased.push_back(host.devices[position]);
    passthrough.lease = devices::Lease::of(leased, host);
  }

  /// Returns the value that the variable has in the container.
  std::string run_with(const std::string& entry, bool is_privileged = true) {
    request = {{"Env", Json::array({entry})}, {"HostConfig", {{"Privileged", is_privileged}}}};
    said = join(passthrough.apply(request, Passthrough::Devices::all), "\n");
    return find_variable(request, entry.substr(0, entry.find('='))).value_or("unset");
  }

  /// A link to /dev/null will do for a node, and needs no root.
  void add_node(const fs::path& name) {
    const fs::path file = root.write(name, "");
    fs::remove(file);
    fs::create_symlink("/dev/null", file);
  }

  std::string nodes() const {
    std::vector<std::string> names;
    for (const Json& node : json_array(request["HostConfig"], "Devices"))
      names.push_back(json_string(node, "PathInContainer"));
    return join(names, " ");
  }

  testing::ScratchFolder root;
  Passthrough passthrough;
  Json request;
  std::string said;
};

TEST_F(MiddleGpus, APrivilegedContainersNumbersCountWithinTheLease) {
  for (const auto& [asked, given] : {std::pair("", "1,2"),
                                     {"=0,1", "1,2"},
                                     {"=0", "1"},
                                     {"=1", "2"},
                                     {"=1,0", "2,1"},
                                     {"=GPU-2", "2"},
                                     {"=", ""},
                                     {"=-1", ""}}) {
    EXPECT_EQ(run_with(std::string("CUDA_VISIBLE_DEVICES") + asked), given) << asked;
    EXPECT_FALSE(contains(said, "does not get")) << asked;
  }
  passthrough.steps_view = devices::View::whole_host;
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=1"), "1");
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=2"), "2");
}

TEST_F(MiddleGpus, APrivilegedContainerCannotNameAnotherJobsGpu) {
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=0,3,GPU-0"), "1");
  EXPECT_THAT(said,
              ::testing::HasSubstr("the GPU 3 that CUDA_VISIBLE_DEVICES names: this job's lease holds gpu1, gpu2"));
  lease_from(devices::Vendor::nvidia, {});
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=0"), "");
}

TEST_F(MiddleGpus, AStepOfAPrivilegedJobContainerCountsWithinTheLease) {
  const auto renumbered = [this](StringMap environment) {
    renumber_step_variables(environment, passthrough.lease, passthrough.steps_view);
    return environment;
  };
  EXPECT_EQ(renumbered({{"A", "0"}}), (StringMap{{"A", "0"}}));
  EXPECT_EQ(renumbered({{"CUDA_VISIBLE_DEVICES", "0"}}), (StringMap{{"CUDA_VISIBLE_DEVICES", "1"}}));
  lease_from(devices::Vendor::amd, {1, 2});
  EXPECT_EQ(renumbered({{"ROCR_VISIBLE_DEVICES", "1"}}),
            (StringMap{{"ROCR_VISIBLE_DEVICES", "2"}, {"HIP_VISIBLE_DEVICES", "0"}}));
  passthrough.lease = {};
  EXPECT_EQ(renumbered({{"CUDA_VISIBLE_DEVICES", "3"}}), (StringMap{{"CUDA_VISIBLE_DEVICES", "3"}}));
}

TEST_F(MiddleGpus, AnOrdinaryContainerKeepsItsOwnValueOrHasNone) {
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES", false), "unset");
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=1", false), "1");
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=1,2", false), "0,1");
}

TEST_F(MiddleGpus, HipsListIsNoLongerThanRocrs) {
  lease_from(devices::Vendor::amd, {1, 2});
  EXPECT_EQ(run_with("ROCR_VISIBLE_DEVICES=1"), "2");
  EXPECT_EQ(find_variable(request, "HIP_VISIBLE_DEVICES"), "0");
  EXPECT_EQ(run_with("HIP_VISIBLE_DEVICES=1"), "1");
  EXPECT_EQ(find_variable(request, "ROCR_VISIBLE_DEVICES"), "1,2");
  EXPECT_EQ(run_with("CUDA_VISIBLE_DEVICES=1"), "1");
  EXPECT_EQ(find_variable(request, "HIP_VISIBLE_DEVICES"), "1");
}

TEST_F(MiddleGpus, CdiKeepsTheDevicesThatNvidiasVariablesAskFor) {
  passthrough.nvidia = NvidiaMode::cdi;
  for (const char* name : {"dev/infiniband/uverbs0", "dev/infiniband/rdma_cm", "dev/infiniband/umad0",
                           "dev/nvidia-caps-imex-channels/channel0", "dev/nvidia-caps-imex-channels/channel1"})
    add_node(name);
  run_with("NVIDIA_MOFED=enabled", false);
  EXPECT_EQ(nodes(), "/dev/infiniband/uverbs0 /dev/infiniband/rdma_cm");
  run_with("NVIDIA_IMEX_CHANNELS=1,../../null", false);
  EXPECT_EQ(nodes(), "/dev/nvidia-caps-imex-channels/channel1");
  run_with("NVIDIA_MOFED=disabled", false);
  EXPECT_EQ(nodes(), "");

  passthrough.allows_other_devices = false;
  run_with("NVIDIA_MOFED=enabled", false);
  EXPECT_EQ(nodes(), "");
  EXPECT_THAT(said, ::testing::HasSubstr("docker.allow_privileged"));

  passthrough.lease.hidden_nodes.push_back(devices::Node::at("/", "/dev/null"));
  run_with("NVIDIA_IMEX_CHANNELS=1", false);
  EXPECT_EQ(nodes(), "");
}

}  // namespace
}  // namespace harrier::container
