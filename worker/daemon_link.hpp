#pragma once

#include <functional>
#include <list>
#include <string>

#include "base/os/async_fd.hpp"
#include "worker/job/job_signals.hpp"

namespace harrier::worker {

/// Until the daemon has recorded the job, or has died trying. Returns the connection, with the order still unread.
Task<Fd> await_first_order(AsyncFd* listener);

/// The worker's end of its socket, which any number of daemons may connect to, one after the other.
class DaemonLink {
 public:
  struct Handlers {
    JobSignals* signals;
    std::function<void()> check_lock;
    std::function<void(bool held)> on_lock_news;
    std::function<void()> on_ping;
    std::function<void()> on_daemon_gone;
  };

  /// `listener` must outlive it.
  DaemonLink(const Loop& loop, AsyncFd* listener, Fd first_daemon, Handlers handlers);

  /// Takes orders until it is cancelled.
  Task<> run();
  /// To whoever is connected.
  void say(const std::string& line) const;

 private:
  Task<> accept_daemons();
  Task<> take_orders(Fd connection);
  void hand_to_shells(Fd client) const;
  Task<> abort_after(Duration grace) const;

  Handlers handlers_;
  AsyncFd* listener_;
  Fd first_daemon_;
  /// Copies that stay open until the worker ends, which is how a daemon learns that it has.
  std::list<Fd> connections_;
  TaskGroup tasks_;
};

}  // namespace harrier::worker
