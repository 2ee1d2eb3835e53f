#include "devices/leases/lease.hpp"

#include <rapidcheck.h>

#include "base/error.hpp"
#include "devices/cpu.hpp"
#include "devices/leases/claim.hpp"
#include "devices/leases/device_record.hpp"
#include "tests/support/harness.hpp"

namespace harrier::devices {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// In NVLink pairs, four to a socket.
std::vector<Device> eight_gpus(Vendor vendor = Vendor::nvidia) {
  std::vector<Device> gpus;
  for (int index = 0; index < 8; ++index) {
    const std::string name = fmt::format("gpu{}", index);
    gpus.push_back({.name = name,
                    .id = name,
                    .vendor = vendor,
                    .index = index,
                    .numa_node = index / 4,
                    .links = {{fmt::format("gpu{}", index ^ 1), 120}}});
  }
  return gpus;
}

std::string chosen_from(std::string_view free, std::size_t count, Vendor vendor = Vendor::nvidia) {
  std::vector<Device> gpus = eight_gpus(vendor);
  std::erase_if(gpus, [free](const Device& gpu) { return !contains(free, std::to_string(gpu.index)); });
  std::string digits;
  for (const Device& gpu : choose_devices(gpus, count)) digits += std::to_string(gpu.index);
  return digits;
}

TEST(Lease, IsCloseInTheTopologyAndSparesWhatBelongsTogether) {
  EXPECT_EQ(chosen_from("12456", 2), "45");
  EXPECT_EQ(chosen_from("0124567", 4), "4567");
  EXPECT_EQ(chosen_from("0134567", 1), "3");
  EXPECT_EQ(chosen_from("014567", 2), "01");
  EXPECT_EQ(chosen_from("012", 4), "");
}

TEST(Lease, OfTpusIsAnAlignedBlock) {
  EXPECT_EQ(chosen_from("1256", 2, Vendor::google), "");
  EXPECT_EQ(chosen_from("1234567", 4, Vendor::google), "4567");
  EXPECT_EQ(chosen_from("01234567", 3, Vendor::google), "");
}

TEST(Lease, HasOneModel) {
  std::vector<Device> gpus = eight_gpus();
  for (const int index : {0, 2, 4}) gpus[index].model = "other";
  EXPECT_EQ(count_leases(gpus, 2), 3);
  EXPECT_EQ(count_leases(gpus, 6), 0);
}

struct Traffic {
  Inspector inspector;
  std::map<std::string, int> holders;
  int most_holders = 0;
  std::size_t served = 0;
};

Task<> play_job(Traffic* traffic, int count, int turns) {
  Request request{.count = count};
  Claimant claimant{"owner", "runner"};
  std::function<void(std::string_view)> ignore = [](std::string_view) {};
  std::vector<HeldDevice> held = co_await acquire_devices(&traffic->inspector, request, claimant, ignore);
  for (const HeldDevice& each : held)
    traffic->most_holders = std::max(traffic->most_holders, ++traffic->holders[each.device.id]);
  for (int turn = 0; turn < turns; ++turn) co_await yield_now();
  for (HeldDevice& each : held) {
    --traffic->holders[each.device.id];
    each.hold.hand_over();
  }
  if (std::ssize(held) == count) ++traffic->served;
}

Task<> play(Traffic* traffic, std::vector<std::pair<int, int>> jobs) {
  const Loop loop = co_await current_loop;
  TaskGroup tasks(loop);
  for (const auto& [power, turns] : jobs) tasks.spawn(play_job(traffic, 1 << power, turns));
  co_await tasks.join();
}

TEST(Ledger, ServesEveryJobAndNeverGivesADeviceToTwo) {
  const testing::ScratchFolder folder;
  const HostSettings settings{.lock_folder = folder.path() / "locks"};
  EXPECT_TRUE(rc::check([&] {
    const auto jobs = *rc::gen::container<std::vector<std::pair<int, int>>>(
        6, rc::gen::resize(100, rc::gen::pair(rc::gen::inRange(0, 4), rc::gen::inRange(0, 30))));
    Traffic traffic{Inspector(settings, {.devices = eight_gpus()}, Ledger(settings, folder.path() / "marks"))};
    testing::run_task(play(&traffic, jobs));
    RC_ASSERT(traffic.most_holders == 1);
    RC_ASSERT(traffic.served == jobs.size());
  }));
}

TEST(Ledger, KeepsADeviceThatWasNeverHandedOverForACheck) {
  const testing::ScratchFolder folder;
  const Ledger ledger({.lock_folder = folder.path() / "locks"}, folder.path() / "marks");
  const Device gpu = eight_gpus().front();
  std::optional<Hold> hold = ledger.try_hold(gpu, {"a", "first"});
  EXPECT_EQ(ledger.standing(gpu).claimant->runner_name, "first");
  EXPECT_FALSE(ledger.try_hold(gpu, {}));
  hold.reset();
  EXPECT_EQ(ledger.standing(gpu).state, DeviceState::checking);
  EXPECT_FALSE(ledger.try_hold(gpu, {"b", "second"}));
  ledger.try_hold(gpu, {})->hand_over();
  EXPECT_EQ(ledger.standing(gpu).state, DeviceState::free);

  folder.write("marks/gpu0.json", R"({"version": 1, "drained": true, "quarantine": "Xid 79", "faulty_in_boot": "b",
                                      "seen_errors": 2, "accepted_errors": 1})");
  EXPECT_TRUE(ledger.mark(gpu) == (Mark{true, "Xid 79", "b", 2, 1}));
  folder.write("marks/gpu0.json", "{");
  EXPECT_THAT(ledger.standing(gpu).mark.quarantine, HasSubstr("is damaged"));
}

TEST(Health, JudgesHoldersMemoryAndErrors) {
  const auto complaint = [](const Reading& reading, const Mark& mark = {}, const char* model = "") {
    return find_complaint({.model = model}, reading, mark, {});
  };
  EXPECT_EQ(complaint({.memory_used_bytes = 3LL << 30, .holders = {{7, "Xorg", 3ULL << 30}}}), "");
  EXPECT_EQ(complaint({.holders = {{7, "python"}}}), "it is in use by process 7 (python)");
  EXPECT_EQ(complaint({.memory_used_bytes = 3LL << 30}), "3 GiB of its memory is still in use");
  EXPECT_EQ(complaint({.memory_used_bytes = 3LL << 30, .shows_a_desktop = true}), "");
  EXPECT_EQ(complaint({.memory_used_bytes = 3LL << 30}, {}, "NVIDIA GH200 480GB"), "");
  EXPECT_THAT(complaint({.uncorrected_errors = 2}, {.accepted_errors = 1}), HasSubstr("2 uncorrected"));
  EXPECT_EQ(complaint({.uncorrected_errors = 2}, {.accepted_errors = 2}), "");
}

TEST(DeviceRecord, BlamesTheHardwareOnlyForWhatHappenedInTheJob) {
  DeviceRecord record;
  record.add({.uncorrected_errors = 4, .xids = {13, 43}});
  EXPECT_EQ(record.hardware_fault(), "");
  record.add({.uncorrected_errors = 5});
  EXPECT_EQ(record.hardware_fault(), "1 uncorrected ECC error(s)");
}

TEST(Cpu, LabelsFollowTheFeatures) {
  EXPECT_THAT(read_cpu("flags\t: sse avx avx2 avx512f\n", {}).labels, ElementsAre("x86-64", "avx", "avx2"));
  EXPECT_THAT(read_cpu("Features\t: fp asimd sve i8mm\n", {}).labels, ElementsAre("arm64", "neon", "sve", "i8mm"));
  EXPECT_THAT(read_cpu("isa\t: rv64imafdc_zicsr_zba_zbb\n", {}).labels, ElementsAre("riscv64", "zba", "zbb"));
  EXPECT_THAT(read_cpu("isa\t: rv64imafdcv_zicsr_zvfh\n", {}).labels, ElementsAre("riscv64", "rvv"));
  // The draft of the vector extension, which the kernel's own call knows better than to report.
  EXPECT_THAT(read_cpu("isa\t: rv64imafdcvsu\n", {}).labels, ElementsAre("riscv64"));
  EXPECT_THAT(read_cpu("isa\t: rv64imafdcv_zvfh\n", 0b11).labels, ElementsAre("riscv64"));
  EXPECT_THAT(read_cpu("isa\t: rv64imafdcv\n", 0b111).labels, ElementsAre("riscv64", "rvv"));
}

}  // namespace
}  // namespace harrier::devices
