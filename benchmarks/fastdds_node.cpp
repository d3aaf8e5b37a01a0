// Stands in for a ROS 2 node on Fast DDS, ROS's default: it sends bad feedback until it hears the complaint.
// Its argument is how rmw_fastrtps would set it up: "subnet", "whitelist" (ROS_LOCALHOST_ONLY) or "peers" (LOCALHOST).
#include <cstring>
#include <iostream>
#include <thread>

#include <fastdds/dds/domain/DomainParticipant.hpp>
#include <fastdds/dds/domain/DomainParticipantFactory.hpp>
#include <fastdds/dds/publisher/DataWriter.hpp>
#include <fastdds/dds/publisher/Publisher.hpp>
#include <fastdds/dds/subscriber/DataReader.hpp>
#include <fastdds/dds/subscriber/SampleInfo.hpp>
#include <fastdds/dds/subscriber/Subscriber.hpp>
#include <fastdds/rtps/transport/UDPv4TransportDescriptor.h>
#include <fastrtps/utils/IPLocator.h>

using namespace eprosima::fastdds::dds;
namespace rtps = eprosima::fastrtps::rtps;

struct String : TopicDataType {
  String() { setName("std_msgs::msg::dds_::String_"); m_typeSize = 1024; m_isGetKeyDefined = false; }
  bool serialize(void* data, rtps::SerializedPayload_t* payload) override {
    auto& text = *static_cast<std::string*>(data);
    uint32_t size = text.size() + 1;
    memcpy(payload->data, "\0\1\0\0", 4);
    memcpy(payload->data + 4, &size, 4);
    memcpy(payload->data + 8, text.c_str(), size);
    payload->length = 8 + size;
    return true;
  }
  bool deserialize(rtps::SerializedPayload_t* payload, void* data) override {
    *static_cast<std::string*>(data) = reinterpret_cast<char*>(payload->data + 8);
    return true;
  }
  std::function<uint32_t()> getSerializedSizeProvider(void*) override { return [] { return 1024; }; }
  void* createData() override { return new std::string; }
  void deleteData(void* data) override { delete static_cast<std::string*>(data); }
  bool getKey(void*, rtps::InstanceHandle_t*, bool) override { return false; }
};

int main(int, char** arguments) {
  std::string mode = arguments[1];
  DomainParticipantQos qos;
  auto udp = std::make_shared<eprosima::fastdds::rtps::UDPv4TransportDescriptor>();
  qos.transport().use_builtin_transports = false;
  qos.transport().user_transports.push_back(udp);
  if (mode == "whitelist") udp->interfaceWhiteList.push_back("127.0.0.1");
  if (mode == "peers") {
    rtps::Locator_t any, local;
    rtps::IPLocator::setIPv4(local, "127.0.0.1");
    qos.wire_protocol().builtin.metatrafficUnicastLocatorList.push_back(any);
    qos.wire_protocol().builtin.initialPeersList.push_back(local);
    udp->maxInitialPeersRange = 32;
  }
  auto node = DomainParticipantFactory::get_instance()->create_participant(0, qos);
  TypeSupport type(new String);
  type.register_type(node);
  auto topic = [&](auto name) { return node->create_topic(name, type.get_type_name(), TOPIC_QOS_DEFAULT); };
  DataReaderQos reading;
  reading.reliability().kind = RELIABLE_RELIABILITY_QOS;
  auto reader = node->create_subscriber(SUBSCRIBER_QOS_DEFAULT)->create_datareader(topic("rt/acorns/problem"), reading);
  auto writer = node->create_publisher(PUBLISHER_QOS_DEFAULT)->create_datawriter(topic("rt/acorns/feedback"), {});
  for (std::string broken = "{broken", text;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    writer->write(&broken);
    SampleInfo info;
    if (reader->take_next_sample(&text, &info) == ReturnCode_t::RETCODE_OK && info.valid_data) {
      std::cout << text << std::endl;
      _Exit(0);
    }
  }
}
