#include "daemon/resources/device_promises.hpp"

#include <algorithm>

#include "devices/leases/lease.hpp"

namespace harrier::daemon {
namespace {

bool is_leased_to(const devices::Standing& standing, const std::string& owner) {
  return standing.state == devices::DeviceState::leased && standing.claimant && standing.claimant->owner == owner;
}

bool is_among(const std::vector<devices::Device>& some, const devices::Device& device) {
  return std::ranges::count(some, device.id, &devices::Device::id) != 0;
}

}  // namespace

void DevicePromises::begin_job(const std::string& owner, const devices::Request& request, bool is_adopted) {
  jobs_[owner] = {request};
  if (is_adopted) adopted_.insert(owner);
}

bool DevicePromises::end_job(const std::string& owner) {
  adopted_.erase(owner);
  return jobs_.erase(owner) != 0;
}

void DevicePromises::reserve(const std::string& owner, const devices::Request& request) {
  reservations_[owner];
  jobs_[owner] = {request};
}

void DevicePromises::end_steps(const std::string& owner) {
  if (reservations_.contains(owner)) reservations_[owner].clear();
  if (jobs_.contains(owner)) jobs_[owner].was_served = true;
}

bool DevicePromises::release(const std::string& owner) {
  if (reservations_.erase(owner) == 0) return false;
  end_job(owner);
  return true;
}

void DevicePromises::follow(const Standings& standings) {
  for (auto& [owner, job] : jobs_) {
    std::set<std::string> held;
    for (const auto& [id, standing] : standings) {
      if (is_leased_to(standing, owner)) held.insert(id);
    }
    if (std::ssize(held) < (adopted_.contains(owner) ? 1 : job.request.count)) continue;
    job.was_served = true;
    if (reservations_.contains(owner)) reservations_[owner] = std::move(held);
  }
}

std::vector<devices::Device> DevicePromises::unpromised(std::vector<devices::Device> free,
                                                        const devices::Inventory& inventory,
                                                        const Standings& standings) const {
  for (const auto& reservation : reservations_)
    std::erase_if(free, [&](const devices::Device& device) { return reservation.second.contains(device.id); });
  for (const auto& job : jobs_) {
    if (job.second.was_served) continue;
    const auto choose = [&](bool with_those_being_checked) {
      std::vector<devices::Device> within_reach = job.second.request.candidates(inventory);
      std::erase_if(within_reach, [&](const devices::Device& device) {
        const devices::Standing& standing = standings.at(device.id);
        return !is_among(free, device) && !is_leased_to(standing, job.first) &&
               !(with_those_being_checked && standing.state == devices::DeviceState::checking);
      });
      return devices::choose_devices(within_reach, job.second.request.count);
    };
    std::vector<devices::Device> taken = choose(false);
    // That is also how a device looks at the moment when a worker locks it.
    if (taken.empty()) taken = choose(true);
    std::erase_if(free, [&taken](const devices::Device& device) { return is_among(taken, device); });
  }
  return free;
}

bool DevicePromises::must_wait(const std::string& owner, const devices::Inventory& inventory,
                               const Standings& standings) const {
  const auto job = jobs_.find(owner);
  if (job == jobs_.end()) return true;
  const devices::Request& request = job->second.request;
  std::vector<devices::Device> within_reach = request.candidates(inventory);
  std::erase_if(within_reach, [&](const devices::Device& device) {
    const devices::Standing& standing = standings.at(device.id);
    return standing.state != devices::DeviceState::free && !is_leased_to(standing, owner);
  });
  return devices::choose_devices(within_reach, request.count).empty();
}

}  // namespace harrier::daemon
