#include "container/requests/passthrough.hpp"

#include "base/error.hpp"
#include "base/text/json.hpp"
#include "tests/support/harness.hpp"

namespace harrier::container {
namespace {

devices::Node nvidia_node(const std::string& name, unsigned minor) {
  return {"/dev/" + name, "/dev/" + name, 'c', 195, minor, 0, 0666};
}

/// The second of two GPUs.
Passthrough passthrough_in(NvidiaMode mode) {
  devices::Inventory inventory;
  for (const int index : {0, 1}) {
    inventory.devices.push_back({.name = fmt::format("gpu{}", index),
                                 .id = fmt::format("GPU-{}", index),
                                 .vendor = devices::Vendor::nvidia,
                                 .index = index,
                                 .nodes = {nvidia_node(fmt::format("nvidia{}", index), index)},
                                 .shared_nodes = {nvidia_node("nvidiactl", 255)}});
  }
  return {.lease = devices::Lease::of({inventory.devices[1]}, inventory),
          .nvidia = mode,
          .driver_files = {{"/usr/lib/libcuda.so.550", "/usr/lib64/libcuda.so.1"}},
          .engine_can_raise_limits = true};
}

/// What `docker run --gpus all` of a CUDA image becomes.
Json gpus_all_in(NvidiaMode mode) {
  Json request = Json::parse(R"({"Env": ["NVIDIA_VISIBLE_DEVICES=all"],
                                 "HostConfig": {"DeviceRequests": [{"Count": -1, "Capabilities": [["gpu"]]}]}})");
  EXPECT_THAT(passthrough_in(mode).apply(request, Passthrough::Devices::as_asked), ::testing::IsEmpty());
  return request;
}

Json golden(std::string_view visible, std::string_view host_config) {
  Json request = Json::parse(R"({
    "Env": ["CUDA_DEVICE_ORDER=PCI_BUS_ID", "CUDA_VISIBLE_DEVICES=0", "HARRIER_DEVICES=gpu1", "HARRIER_DEVICE_IDS=GPU-1"],
    "HostConfig": {"ShmSize": 1073741824, "Ulimits": [{"Name": "memlock", "Soft": -1, "Hard": -1}]}})");
  request["Env"].push_back(fmt::format("NVIDIA_VISIBLE_DEVICES={}", visible));
  request["HostConfig"].update(Json::parse(host_config));
  return request;
}

TEST(NvidiaPassthrough, ByCdi) {
  EXPECT_EQ(gpus_all_in(NvidiaMode::cdi),
            golden("void", R"({"DeviceRequests": [{"Driver": "cdi", "DeviceIDs": ["nvidia.com/gpu=GPU-1"]}]})"));
}

TEST(NvidiaPassthrough, ByDeviceRequest) {
  EXPECT_EQ(gpus_all_in(NvidiaMode::device_request), golden("GPU-1", R"({
    "DeviceRequests": [{"Driver": "nvidia", "DeviceIDs": ["GPU-1"], "Capabilities": [["gpu"]]}],
    "Devices": [{"PathOnHost": "/dev/nvidia1", "PathInContainer": "/dev/nvidia1", "CgroupPermissions": "rwm"},
                {"PathOnHost": "/dev/nvidiactl", "PathInContainer": "/dev/nvidiactl", "CgroupPermissions": "rwm"}]})"));
}

TEST(NvidiaPassthrough, ByNodesAndLibraries) {
  EXPECT_EQ(gpus_all_in(NvidiaMode::nodes), golden("void", R"({
    "Devices": [{"PathOnHost": "/dev/nvidia1", "PathInContainer": "/dev/nvidia1", "CgroupPermissions": "rwm"},
                {"PathOnHost": "/dev/nvidiactl", "PathInContainer": "/dev/nvidiactl", "CgroupPermissions": "rwm"}],
    "Mounts": [{"Type": "bind", "Source": "/usr/lib/libcuda.so.550", "Target": "/usr/lib64/libcuda.so.1", "ReadOnly": true}]})"));
}

TEST(NvidiaPassthrough, TakesTheBestModeThatTheEngineHas) {
  devices::Lease lease = passthrough_in(NvidiaMode::nodes).lease;
  lease.devices.front().driver = "550.1";
  const testing::ScratchFolder folder;
  const auto mode = [&](std::string_view specification) {
    const fs::path file = folder.write("nvidia.yaml", "kind: nvidia.com/gpu\n" + std::string(specification));
    const Json info{{"CDISpecDirs", Json::array({file.parent_path().string()})},
                    {"Runtimes", {{"nvidia", Json::object()}}}};
    return mode_name(choose_nvidia_mode(info, lease, ""));
  };
  EXPECT_EQ(mode("name: GPU-1, hostPath: /usr/lib/libcuda.so.550.1"), "cdi");
  EXPECT_EQ(mode("name: GPU-7, hostPath: /usr/lib/libcuda.so.550.1"), "request");
  EXPECT_EQ(mode("name: GPU-1, hostPath: /usr/lib/libcuda.so.535.2"), "nodes");
  EXPECT_EQ(mode_name(choose_nvidia_mode(Json::object(), lease, "")), "nodes");
}

TEST(NvidiaPassthrough, KeepsADefaultRuntimeFromPassingEveryGpu) {
  Passthrough passthrough = passthrough_in(NvidiaMode::device_request);
  passthrough.default_runtime = "nvidia";
  Json request = Json::parse(R"({"env": ["NVIDIA_VISIBLE_DEVICES=GPU-0"]})");
  EXPECT_THAT(passthrough.apply(request, Passthrough::Devices::as_asked), ::testing::SizeIs(1));
  EXPECT_EQ(request, Json::parse(R"({"Env": ["NVIDIA_VISIBLE_DEVICES=void"], "HostConfig": {}})"));
}

}  // namespace
}  // namespace harrier::container
