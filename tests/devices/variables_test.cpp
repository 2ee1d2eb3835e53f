#include "devices/leases/lease.hpp"
#include "tests/support/harness.hpp"

namespace harrier::devices {
namespace {

Inventory host_of(const std::vector<Vendor>& vendors) {
  Inventory host;
  std::map<Vendor, int> counts;
  for (const Vendor vendor : vendors) {
    const auto minor = static_cast<unsigned>(host.devices.size());
    const std::string name = fmt::format("/dev/gpu{}", minor);
    host.devices.push_back(
        {.id = name, .vendor = vendor, .index = counts[vendor]++, .nodes = {{name, name, 'c', 195, minor, 0, 0666}}});
  }
  return host;
}

Inventory four_of(Vendor vendor) {
  return host_of(std::vector(4, vendor));
}

/// CUDA's, ROCR's and HIP's lists, with `-` for one that is unset. The daemon has each that its host's GPUs heed.
std::string lists_of(const Inventory& host, const std::vector<int>& positions, View view,
                     VisibleDevices wish = VisibleDevices::automatic) {
  std::vector<Device> leased;
  for (const int position : positions) leased.push_back(host.devices[position]);
  Lease lease = Lease::of(leased, host);
  lease.visible_devices = wish;
  StringMap environment{{"CUDA_VISIBLE_DEVICES", "7"}};
  if (lease.host_counts.contains(Vendor::amd))
    environment["ROCR_VISIBLE_DEVICES"] = environment["HIP_VISIBLE_DEVICES"] = "7";
  lease.set_variables(view, environment);
  std::vector<std::string> lists;
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"})
    lists.push_back(environment.contains(name) ? '[' + environment[name] + ']' : "-");
  return join(lists, " ");
}

TEST(VisibleDevices, AreLeftToAJobThatHasSeveralAndCanOpenNoOther) {
  for (const Vendor vendor : {Vendor::nvidia, Vendor::amd}) {
    EXPECT_EQ(lists_of(four_of(vendor), {2, 3}, View::lease_only), "- - -");
    EXPECT_EQ(lists_of(four_of(vendor), {0, 1, 2, 3}, View::whole_host), "- - -");
  }
  EXPECT_EQ(lists_of(four_of(Vendor::nvidia), {2}, View::lease_only), "[0] - -");
  EXPECT_EQ(lists_of(four_of(Vendor::nvidia), {}, View::lease_only), "[] - -");
}

TEST(VisibleDevices, FollowThePoolsWish) {
  const Inventory host = four_of(Vendor::nvidia);
  EXPECT_EQ(lists_of(host, {2, 3}, View::lease_only, VisibleDevices::set), "[0,1] - -");
  EXPECT_EQ(lists_of(host, {2}, View::lease_only, VisibleDevices::unset), "- - -");
  EXPECT_EQ(lists_of(host, {}, View::lease_only, VisibleDevices::unset), "- - -");
}

TEST(VisibleDevices, AreSetWhereNothingElseKeepsAJobToItsLease) {
  Inventory host = four_of(Vendor::nvidia);
  EXPECT_EQ(lists_of(host, {2, 3}, View::whole_host, VisibleDevices::unset), "[2,3] - -");
  EXPECT_EQ(lists_of(host, {}, View::whole_host, VisibleDevices::unset), "[] - -");
  host.devices[0].is_slice = true;
  host.devices[0].id = "MIG-0";
  EXPECT_EQ(lists_of(host, {0}, View::lease_only, VisibleDevices::unset), "[MIG-0] - -");
  host.devices[3].nodes.clear();
  EXPECT_EQ(lists_of(host, {1, 2}, View::lease_only, VisibleDevices::unset), "[0,1] - -");
}

TEST(VisibleDevices, OfRocrNeverComeWithoutThoseOfHip) {
  const Inventory host = four_of(Vendor::amd);
  EXPECT_EQ(lists_of(host, {2, 3}, View::whole_host), "- [2,3] [0,1]");
  EXPECT_EQ(lists_of(host, {2}, View::lease_only), "- [0] [0]");
  EXPECT_EQ(lists_of(host, {}, View::lease_only), "- [] []");
}

TEST(VisibleDevices, OfTheOtherVendorDoNotContradictTheLease) {
  const Inventory host = host_of({Vendor::nvidia, Vendor::amd});
  EXPECT_EQ(lists_of(host, {0}, View::lease_only), "[0] - -");
  EXPECT_EQ(lists_of(host, {1}, View::lease_only), "- [0] [0]");
}

}  // namespace
}  // namespace harrier::devices
